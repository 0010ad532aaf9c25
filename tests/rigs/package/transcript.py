"""The commands of a page of the manual, and whether its output is theirs.

A page is one shell session. In it:

    ```console
    $ COMMAND           is typed. The lines up to the next are all that it prints, on both streams.
    ...                 stands for lines that are left out.
    [exit status 1]     ends the output of a command whose status is not 0.
    ```
    <!-- stage: CODE -->      is run unseen, and must succeed. A block right below it is its standard input.
    <!-- figures vary -->     above a block: it measures this machine, so any number matches any other.
    <!-- not run: WHY -->     above a block: it is left out. No other block is.

Spaces and line breaks do not count. An elapsed time matches any other. So does a date from 2025 on, with its time
of day, since that comes from the clock; a page that makes up its own dates takes earlier ones.
"""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby

ELISION = "..."

PIECE = re.compile(
    r"(?:^<!-- (?P<kind>stage|figures vary|not run):?\s(?P<note>.*?)-->\n)?"
    r"(?:^```(?P<language>\w*)\n(?P<body>.*?)^```$)?",
    re.MULTILINE | re.DOTALL,
)
STEP = re.compile(
    r"^\$ (?P<command>(?:.*\\\n)*.*)\n"
    r"(?P<output>(?:(?!\$ |\[exit status ).*\n)*)"
    r"(?:\[exit status (?P<status>\d+)\]\n)?",
    re.MULTILINE,
)
TIME = re.compile(r"\b20(?:2[5-9]|[3-9]\d)-\d\d-\d\d(?:(?:T|\s+)\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?)?")
ELAPSED = re.compile(r"\b\d+(?:\.\d+)?\s+(?:ms|s|min|h)\b(?:\s+\d+\s+(?:s|min)\b)?")
TOOK = re.compile(r"\s+in\s+" + ELAPSED.pattern)  # said only of a benchmark that took a while
NUMBER = re.compile(r"\d+(?:\.\d+)?")


@dataclass
class Step:
    command: str
    status: int = 0
    shown: list[str] | None = None  # None for staging, whose output is not on the page
    span: tuple[int, int] = (0, 0)  # of `shown`, in the page
    figures_vary: bool = False

    def masked(self, lines):
        """The text of `lines`, with a fixed word for each thing that may vary."""
        text = "\n".join(lines)
        for pattern, name in [(TIME, "TIME"), (TOOK, ""), (ELAPSED, "ELAPSED")] + [(NUMBER, "N")] * self.figures_vary:
            text = pattern.sub(name, text)
        return text

    def parts(self):
        """Runs of shown lines, and None for each elision."""
        runs = groupby(self.shown, key=lambda line: line.strip() == ELISION)
        return [None if elided else list(lines) for elided, lines in runs]

    def shows(self, output):
        pattern = "".join(
            r"(?:.*\n)*?" if part is None else r"\s*" + r"\s+".join(map(re.escape, self.masked(part).split())) + r" *\n"
            for part in self.parts()
        )
        return re.fullmatch(pattern + r"\s*", self.masked(output.splitlines()) + "\n") is not None

    def excerpt(self, output):
        """What the page should show of `output`: between its elisions, the lines most like those that it has."""
        rest, parts, kept = output.splitlines(), self.parts(), []
        if None not in parts:
            return rest
        for index, part in enumerate(parts):
            if part is None:
                continue
            start, end = self.most_like(part, rest, first=index == 0, last=index == len(parts) - 1)
            kept += [ELISION] * (start > 0) + rest[start:end]
            rest = rest[end:]
        return kept + [ELISION] * bool(rest)

    def most_like(self, part, lines, first, last):
        matcher = SequenceMatcher(b=self.masked(part).split(), autojunk=False)

        def likeness(window):
            chosen = lines[slice(*window)]
            matcher.set_seq1(self.masked(chosen).split())
            return matcher.ratio(), -len(chosen)

        windows = [
            (start, end)
            for start in ([0] if first else range(len(lines)))
            for end in ([len(lines)] if last else range(start + 1, min(start + 2 * len(part) + 2, len(lines)) + 1))
        ]
        return max(windows, key=likeness, default=(0, 0))


def steps_of(page):
    steps = []
    for piece in PIECE.finditer(page):
        kind, body = piece["kind"], piece["body"]
        if kind == "stage":
            feed = "" if body is None else f" <<'END_OF_BLOCK'\n{body}END_OF_BLOCK"
            steps.append(Step(f"(set -e\n{piece['note']}\n){feed}"))
        elif body is not None and kind != "not run":
            typed = list(STEP.finditer(page, *piece.span("body")))
            if piece["language"] != "console" or "".join(step[0] for step in typed) != body:
                raise ValueError(f"this block is no transcript, and is not marked as staged or not run:\n{body}")
            steps += [
                Step(
                    step["command"],
                    int(step["status"] or 0),
                    step["output"].splitlines(),
                    step.span("output"),
                    figures_vary=kind == "figures vary",
                )
                for step in typed
            ]
    return steps


def rewritten(page, stale):
    """The page, with the output of each (step, output) in place of what it shows."""
    for step, output in reversed(stale):
        page = page[: step.span[0]] + "".join(f"{line}\n" for line in step.excerpt(output)) + page[step.span[1] :]
    return page
