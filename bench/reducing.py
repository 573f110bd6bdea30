"""`reduce` and `coarsen` along each axis, against the time to read their input, on either back end."""

from harness import Contender, Halod, Json, Race, Report

HOWS = ["mean", "sum", "min", "max", "stddev"]
MOST_READS = 1.5


def steps_for(ndim: int) -> dict[str, Json]:
    steps: dict[str, Json] = {f"`reduce` along axis {axis}": {"op": "reduce", "axes": [axis]} for axis in range(ndim)}
    if ndim == 2:
        for size in ([2, 2], [4, 4], [10, 10], [8, 1], [1, 8]):
            steps[f"`coarsen` by {size[0]} x {size[1]}"] = {"op": "coarsen", "size": size}
    else:
        steps["`coarsen` by 2 x 2 x 2"] = {"op": "coarsen", "size": 2}
    return steps


def measure_reducing(report: Report, halod: Halod, side: int, read: Contender, rounds: int) -> None:
    """`read` reads `side` squared cells of float32. A row meets its target if the slowest `how` does."""
    for shape in ([side, side], [100, side // 10, side // 10]):
        halod.run({"op": "random", "shape": shape, "dtype": "float32"}, output="x", durable=False)
        for name, step in steps_for(len(shape)).items():
            races = {
                how: Race({"halod": halod.contender(step | {"how": how}, input="x"), "read": read}, rounds)
                for how in HOWS
            }
            reads = {how: race.speed("read", "halod") for how, race in races.items()}
            result = f"mean {races['mean'].seconds('halod') * 1e3:.1f} ms; in reads, "
            result += ", ".join(f"{how} {ratio:.2f}" for how, ratio in reads.items())
            measure = f"{name}, float32, {' x '.join(f'{length:,}' for length in shape)}"
            report.row(measure, result, f"at most {MOST_READS} reads", max(reads.values()) <= MOST_READS)
        halod.call("DELETE", "/v1/arrays/x")
