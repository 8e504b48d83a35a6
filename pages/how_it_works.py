"""How it works: the model and the algorithm, step by step, on one small run."""

import streamlit as st

from diffalign.plots.evidence import evidence_figure
from diffalign.plots.story import build_link_table, match_table, story_figure
from diffalign.ui.components.charts import show_chart
from diffalign.ui.components.messages import show_input_errors, show_suggestion
from diffalign.ui.components.sidebar import sidebar
from diffalign.ui.controls import declare_flag
from diffalign.ui.how_it_works.narration import describe_provenance, narrate_step
from diffalign.ui.how_it_works.player import STEP, get_story, schedule_next_step, show_player

AT_RANDOM = declare_flag("at_random")

at_random = AT_RANDOM.show(st.sidebar.toggle, "Draw a random network")
draw_fields = ("lam", "s", "q", "seed") if at_random else ()
settings = sidebar("l", "d_max", *draw_fields, controls=[AT_RANDOM, STEP])
st.title("How it works", anchor=False)
st.markdown(
    "One small run, from start to end: how the puzzle is made, and then every match that the "
    "paper's four criteria find, in order."
)
with show_input_errors(greek=True):
    story = get_story(settings, at_random)
if story is None:
    st.stop()

step = show_player(story)
st.container(key="narration").markdown(narrate_step(story, step))
parameters = {"lam": story.run.lam, "s": story.run.s, "q": story.run.q}
parameters |= {name: getattr(settings, name) for name in ("l", "d_max", *draw_fields)}
story_column, *evidence_columns = st.columns([4, 3] if step.match else 1, gap="medium")
with story_column:
    alt = f"Two views of the run, at the chapter “{step.chapter}”."
    with st.spinner("Laying out the graphs"):
        figure = story_figure(story, step)
    show_chart(figure, "story", lambda: match_table(story), alt=alt, parameters=parameters)
if step.match:
    with evidence_columns[0]:
        figure = evidence_figure(story.result, step.match.u, step.match.v, height=330)
        alt = "The vertex's subtrees facing its partner's, with the tests that tie them."
        show_chart(
            figure,
            "evidence",
            lambda: build_link_table(story, step),
            alt=alt,
            parameters=parameters,
        )

if story.matches:
    show_suggestion(
        "Press **Play**, or jump to a **criterion**: green dashes join subtrees that passed the "
        "test. Then lower **l**, and see the matches go."
    )
else:
    show_suggestion(
        "Jump to **Result** to see why nothing is matched. **Reset** brings back the example."
    )
st.caption(describe_provenance(story))
schedule_next_step(step)
