"""How often the default optimizer reaches what a search with 30 times the starts finds."""

from dataclasses import replace

import scaling_harness as sh
from scaling_harness.reports.document import Section, Table
from scaling_harness.studies.result import CELL
from scaling_harness.studies.run import read_plan
from scaling_harness.studies.study import Level
from scaling_plugins.optimizers.levenberg_marquardt import first_round

EVERY_FOLD = ("chinchilla", "skaling", "kaplan")


def sections():
    plan, rows = read_plan("forms"), []
    for level in plan.study.laws:
        law = plan.registry.law(level.spec)
        if law.fit:
            continue
        starts = 30 * first_round(len(law.parameters))
        thorough = Level(
            spec=f"levenberg-marquardt:starts={starts},rounds=1,budget=10000000", label="thorough"
        )
        folds = plan.study.folds if law.name in EVERY_FOLD else 1
        changes = {
            "laws": (level,),
            "optimizers": (*plan.study.optimizers, thorough),
            "folds": folds,
        }
        scores = sh.run_study(replace(plan, study=plan.study.model_copy(update=changes))).scores
        cells = scores[scores["status"] != "skipped"].drop_duplicates(CELL)
        values = cells.pivot(index=CELL[:-1], columns="optimizer", values="objective_value")
        gap = (values["levenberg-marquardt"] / values["thorough"] - 1).fillna(float("inf"))
        shares = [f"{100 * (gap <= limit).mean():.1f}%" for limit in (1e-6, 1e-2)]
        rows.append([level.label, f"{starts:,}", str(len(gap)), *shares])
        print(*rows[-1])
    text = (
        "The problems are those of the forms study: every fold for chinchilla, skaling and kaplan, "
        "and each split's first fold for the others. The thorough search has 30 times the "
        "starts of the default's first round."
    )
    header = ["law", "thorough starts", "problems", "within 1e-6", "within 1%"]
    yield Section("Optima reached", [text, Table(header, rows)])
