"""The users' stencils that both back ends are timed on. Their input is uniform from 0 to 1."""

from dataclasses import dataclass

from harness import Json


@dataclass(frozen=True)
class MapCase:
    name: str
    dtype: str
    code: str
    reach: int = 1
    repeat: int = 1

    @property
    def step(self) -> Json:
        return {"op": "map", "code": self.code, "repeat": self.repeat}


def window(reach: int) -> str:
    return " ".join(f"for {name} in range({-reach}, {reach + 1})" for name in "ij")


LIKENESS = "exp(-(i*i + j*j) / 8 - (x[i,j] - x)**2 * 50)"
MEAN = MapCase("3 x 3 mean as code", "float64", f"sum(x[i,j] {window(1)}) / 9")
SLOPE = MapCase("slope", "float32", "atan(hypot((x[0,1] - x[0,-1]) / 60, (x[1,0] - x[-1,0]) / 60))")
HEAT = MapCase("100 heat steps", "float32", "x + 0.2 * (x[-1,0] + x[1,0] + x[0,-1] + x[0,1] - 4*x)", repeat=100)
BILATERAL = MapCase(
    "5 x 5 bilateral", "float32", f"sum({LIKENESS} * x[i,j] {window(2)}) / sum({LIKENESS} {window(2)})", reach=2
)
MAP_CASES = [MEAN, SLOPE, HEAT, BILATERAL]
