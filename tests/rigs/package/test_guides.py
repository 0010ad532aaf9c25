"""Types the commands of the README and the guides into an installed package. transcript.py gives the notation.

With REWRITE_GUIDES=1, output that differs is written to its page. An exit status that differs still fails.
"""

import os
import shutil
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from installed import PACKAGES, REPOSITORY, User, dpkg_install, new_folder
from transcript import rewritten, steps_of

# These set up a system or a cluster. The other tests of this rig, and the rigs of those engines, do what they say.
SETUP_GUIDES = {"install.md", "upgrade.md", "slurm.md", "kubernetes.md"}
PAGES = [REPOSITORY / "README.md"]
PAGES += [page for page in sorted(REPOSITORY.glob("docs/guides/*.md")) if page.name not in SETUP_GUIDES]


class Guides(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        _, cls.prefix = dpkg_install(*PACKAGES.glob("fleetvet_*.deb"))
        cls.standins = new_folder()
        shutil.copytree(Path(__file__).with_name("standins"), cls.standins, dirs_exist_ok=True)

    def session(self, page):
        """Runs the page in one shell of a new user. Gives each step with its exit status and output."""
        steps, user = steps_of(page), User(self.prefix)
        # With an empty root, this machine's own health has no say in a verdict.
        script = "mkdir bin .steps .root; export FLEETVET_ROOT=~/.root FLEETVET_LOCK=~/.lock\n"
        script += f"PATH=~/bin:{self.standins}:$PATH\n"
        for n, step in enumerate(steps):
            script += f"{{ {step.command}\n}} </dev/null >~/.steps/{n} 2>&1; echo $?\n"
        shell = user.run("timeout", "900", "bash", "-c", script)
        self.assertEqual((shell.returncode, shell.stderr), (0, ""))
        return [
            (step, int(status), (user.home / f".steps/{n}").read_text().replace(str(user.home), "/home/you"))
            for n, (step, status) in enumerate(zip(steps, shell.stdout.split(), strict=True))
        ]

    def compare(self, page):
        """The steps that end with another status than the page says, and those that print something else."""
        ran = self.session(page)
        return (
            [
                f"$ {step.command}\n{output}[exit status {status}]"
                for step, status, output in ran
                if status != step.status
            ],
            [(step, output) for step, _, output in ran if step.shown is not None and not step.shows(output)],
        )

    def test_each_page_shows_what_its_commands_do(self):
        with ThreadPoolExecutor(2) as pool:
            runs = {path: pool.submit(self.compare, path.read_text()) for path in PAGES}
        for path, run in runs.items():
            with self.subTest(page=path.name):
                self.assertIn("\n$ fleetvet ", path.read_text())
                wrong_statuses, stale = run.result()
                if os.environ.get("REWRITE_GUIDES") == "1":
                    path.write_text(rewritten(path.read_text(), stale))
                    stale = []
                untrue = wrong_statuses + [f"$ {step.command}\n{output}" for step, output in stale]
                self.assertFalse(bool(untrue), "the page does not show this:\n" + "\n".join(untrue))

    def test_a_page_that_lies_is_caught(self):
        command = "$ printf 'slow n1\\n  17%% low\\n  at 2026-03-01 02:00\\n2 nodes, in 1.5 s\\n'; false\n"
        true = f"```console\n{command}slow n1\n  17% low\n...\n2 nodes, in 80 ms\n[exit status 1]\n```\n"
        self.assertEqual(self.compare(true), ([], []))
        lies = {
            "a word": ("\nslow n1", "\nfine n1"),
            "a figure": ("17% low", "18% low"),
            "half a line": ("17% low\n", "17%\n"),
            "an unmarked elision": ("...\n", ""),
            "a line too many": ("...\n", "...\nheld n1\n"),
            "a status": ("[exit status 1]\n", ""),
            "staging that fails": ("```console", "<!-- stage: false; true -->\n\n```console"),
        }
        for lie, (old, new) in lies.items():
            with self.subTest(lie=lie):
                self.assertNotEqual(self.compare(true.replace(old, new)), ([], []))
        with self.assertRaisesRegex(ValueError, "no transcript"):
            steps_of("```sh\nfleetvet judge\n```\n")

    def test_a_rewrite_follows_new_words_and_keeps_the_elisions(self):
        command = "$ printf 'start\\nn1 is fine\\nn2 is now called\\n  slow by 17%%\\nn3 is fine\\nend\\n'\n"
        page = f"Before\n```console\n{command}...\nn2 is slow by 17%\n...\nthe end\n```\nAfter\n"
        self.assertEqual(
            rewritten(page, self.compare(page)[1]),
            f"Before\n```console\n{command}...\nn2 is now called\n  slow by 17%\n...\nend\n```\nAfter\n",
        )
