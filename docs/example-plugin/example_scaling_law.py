"""Skaling with one exponent for both size and data."""

import scaling_harness as sh
from scaling_harness import D0, L0, N0

N, D, A, B, alpha, k, E = sh.symbols("N D A B alpha k E")


@sh.hookimpl
def scaling_laws() -> list[sh.Law]:
    return [
        sh.Law(
            name="tied-skaling",
            formula=(A / N**alpha + B / D**alpha) ** k + E,
            parameters={
                "A": sh.amplitude(L0 ** (1 / k) * N0**alpha),
                "B": sh.amplitude(L0 ** (1 / k) * D0**alpha),
                "alpha": sh.exponent(),
                "k": sh.exponent(),
                "E": sh.floor(),
            },
            floor="E",
            decreasing_in=("N", "D"),
            reduces_to={"tied-chinchilla": {"k": 1}},
        )
    ]
