"""The figures of docs/captures/wire-format.md are the program's own output. UROCE_REWRITE_GUIDE=1 updates them."""
import os
import re
import textwrap

# The comment names a part of `explain`, or "decode", and then the `craft` calls that make the frames.
FIGURE = re.compile(r"(<!-- (.+?): (.+?) -->\n```\n)(?:.*\n)*?(```\n)")


def test_the_figures_come_from_the_code(uroce, project):
    def figure(found):
        opening, part, calls, closing = found.groups()
        frames = "".join(uroce("craft", *call.split()).stdout for call in calls.split(";"))
        if part == "decode":
            return opening + re.sub(r"(?m)^.{18}|  \[ICRC ok\]", "", uroce("decode", "--hex", frames).stdout) + closing
        section = re.search(rf"(?m)^{part}\b.*\n((?:  .*\n|\n)*)", uroce("explain", "--hex", frames).stdout)[1]
        diagram = re.search(r"   0  .* 31\n(?:  [+|].*\n)+", section)
        return opening + textwrap.dedent(diagram[0] if diagram else section).rstrip() + "\n" + closing

    guide = project / "docs/captures/wire-format.md"
    fresh, count = FIGURE.subn(figure, guide.read_text())
    if os.environ.get("UROCE_REWRITE_GUIDE"):
        guide.write_text(fresh)
    assert count == fresh.count("<!--") > 10 and guide.read_text() == fresh
