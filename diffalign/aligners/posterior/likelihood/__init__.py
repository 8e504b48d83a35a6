"""The likelihood of an assignment of cases to vertices, and the EM fit of its parameters."""
