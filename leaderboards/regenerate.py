"""Run every study here, or with --check test that none is stale, and write the index."""

import sys
from pathlib import Path

from joblib import Parallel, delayed

import scaling_harness as sh
from scaling_harness.cli.app import app
from scaling_harness.cli.commands.run import run_plan
from scaling_harness.files import marker, write_file
from scaling_harness.reports.render import escaped
from scaling_harness.studies.result import CELL
from scaling_harness.studies.run import read_plan

HERE = Path(__file__).parent
OTHER_PAGES = """
| Page | What it shows | Regenerate with |
| --- | --- | --- |
| [evidence](forecasting/evidence.md) | The forecaster by grid; its intervals | `tox -e evidence` |
| [planning](planning/README.md) | `plan` against simpler strategies | `tox -e evidence` |
| [papers](papers/README.md) | Each published figure beside ours | `tox -e papers` |

[What the leaderboards show](../docs/findings.md) reads them, and
[Studies](../docs/studies.md) gives the method.
"""


def publish(folder: Path) -> str:
    """Draw a study whose cells are all in the cache, and return its row of the index."""
    result = sh.run_study(folder, jobs=1)
    page = sh.write_report(result, folder)
    cells = len(result.scores.drop_duplicates(CELL))
    return f"| [{folder.name}]({folder.name}/README.md) | {escaped(page.verdict[0])} | {cells:,} |"


def main() -> int:
    folders = sorted(path.parent for path in HERE.glob("*/study.toml"))
    if "--check" in sys.argv:
        return max(
            app(["run", str(folder), "--check"], standalone_mode=False) or 0 for folder in folders
        )
    for folder in folders:
        run_plan(read_plan(folder), jobs=None, scheduler=None)
    lines = [
        f"<!-- {marker('report')}: generated, so edits will be lost -->\n\n# Leaderboards\n",
        "Regenerate all with `tox -e leaderboards`, or one with `tox -e study -- NAME`.\n",
        "| Study | Verdict | Cells |\n| --- | --- | --: |",
        *Parallel(-1)(map(delayed(publish), folders)),
        OTHER_PAGES,
    ]
    write_file(HERE / "README.md", "\n".join(lines), "report")
    return 0


if __name__ == "__main__":
    sys.exit(main())
