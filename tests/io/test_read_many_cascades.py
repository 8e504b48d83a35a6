"""A table of several cascades gives one case for each person, and keeps every link."""

import pytest

from diffalign import InputError
from tests.support.reading import parse_cascade

# Cascade, user and parent. Users 2 and 3 infect each other, and the pair 1, 2 is seen twice.
POSTS = [
    (1, 1, ""), (1, 2, 1), (1, 3, 2), (1, 4, 1),
    (2, 3, ""), (2, 2, 3), (2, 5, 3), (2, 1, 2),
    (3, 5, ""), (3, 4, 5), (3, 6, 4),
]  # fmt: skip
EXPECTED = {(str(post), str(parent), str(user)) for post, user, parent in POSTS if parent}


def format_table(header, row, posts=POSTS):
    rows = (
        row.format(post=post, user=user, parent=parent, t=10 * k, sex="FM"[user % 2])
        for k, (post, user, parent) in enumerate(posts)
    )
    return "\n".join([header, *rows])


def get_post_links(cascade):
    posts = cascade.posts
    users = [cascade.labels[case] for case in posts.case]
    return {
        (posts.tree_labels[posts.tree[post]], users[parent], users[post])
        for post, parent in enumerate(posts.parent)
        if parent >= 0
    }


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("post_id,user_id,parent,time", "{post},{user},{parent},{t}", {}),
        ("user,retweeted_from,tweet_id", "{user},{parent},{post}", {}),
        ("cascade,case,infector", "{post},{user},{parent}.0", {}),
        ("video,user,parent", "{post},{user},{parent}", {}),
        ("post_id,user_id,parent", "{post},{user},{parent}", {"columns": ("parent", "user_id")}),
        ("Beitrag,Wer,Von", "{post},{user},{parent}", {"roles": {"Beitrag": "cascade"}}),
    ],
)
def test_every_link_is_kept(header, row, options):
    cascade = parse_cascade(format_table(header, row).replace(",.0", ","), **options)
    assert sorted(cascade.labels) == list("123456")
    assert get_post_links(cascade) == EXPECTED
    assert len(cascade.links) == 6


def test_roots_need_no_rows():
    links = [post for post in POSTS if post[2]]
    text = format_table("cascade_id,source,target", "{post},{parent},{user}", links)
    assert get_post_links(parse_cascade(text)) == EXPECTED


def test_times_are_by_post_and_attributes_by_person():
    row = "{post},{user},{parent},{t},{sex}"
    cascade = parse_cascade(format_table("post_id,user_id,parent,time,sex", row))
    posts, user = cascade.posts, cascade.position["2"]
    assert sorted(posts.time[posts.case == user]) == [10, 50]
    assert (list(cascade.attributes), cascade.attributes["sex"][user]) == (["sex"], "F")


def test_a_double_infector_within_one_cascade_is_an_error():
    text = format_table("post_id,user_id,parent", "{post},{user},{parent}", [*POSTS, (3, 6, 5)])
    with pytest.raises(InputError, match="'6' has more than one infector: '4', '5' in rows 12, 13"):
        parse_cascade(text)
    assert get_post_links(parse_cascade(text, keep_first=True)) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "case,infector,setting\nA,,home\nB,A,home\nC,A,home\nD,B,work\nD,C,school\n",
        "cascade,case,infector\n1,A,\n1,B,A\n1,C,A\n1,D,B\n1,D,C\n",
        "tweet_id,retweet_of,user_id\nA,,u\nB,A,v\nC,A,w\nD,B,x\nD,C,x\n",
    ],
)
def test_one_tree_with_a_double_infector_is_an_error(text):
    with pytest.raises(InputError, match="'D' has more than one infector"):
        parse_cascade(text)


def test_cascades_that_share_nobody_are_a_forest():
    cascade = parse_cascade("post_id,user_id,parent,time\np,a,,1\np,b,a,2\nq,c,,3\nq,d,c,4\n")
    assert (cascade.root_count, cascade.labels, cascade.time) == (2, list("acbd"), "time")


def test_a_blank_cascade_id_is_refused():
    with pytest.raises(InputError, match="blank in row 4"):
        parse_cascade("post_id,user_id,parent\np,a,\np,b,a\n,c,b\n")
