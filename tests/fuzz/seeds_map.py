"""Writes the first inputs of fuzz_map into the directory that it is given."""

import sys
from pathlib import Path

# The bits of an input's first byte, above the two that choose the boundary.
REPEATED, WITH_ARRAYS, VOLUME, DOUBLES = 4, 8, 16, 32

WINDOW = "for i in range(-2, 3) for j in range(-2, 3)"
SEEDS = [
    (REPEATED, "x + k * (x[-1,0] + x[1,0] + x[0,-1] + x[0,1] - 4*x)"),
    (DOUBLES, "dx = (x[0,1] - x[0,-1]) / 60  # east\ndy = x[1,0]; dy -= x[-1,0]\natan(hypot(dx, dy)) * 180 / pi"),
    (0, f"sum(exp(-(i*i + j*j) / 8 - (x[i,j] - x)**2 * k) * x[-i, j + 1] {WINDOW})"),
    (0, f"max(x[i, j] {WINDOW} if i*i + j*j <= 4) - min(x[0, j] for j in range(9, 0, -2))"),
    (WITH_ARRAYS, "where(m & ~isnan(g) | (1 < x <= n), g[-3, 0] // 2, x % -1e3) != True"),
    (WITH_ARRAYS | REPEATED, "clip(min(x, g, inf), -.5, 1_000.) ** k + m[0, 1] + False"),
    (VOLUME, "x[1, 0, -1] + index(0) * index(-1) + x ** -1 + x ** 0.5 + x ** 3 + nan"),
    (VOLUME | DOUBLES, "sum(sum(x[i, j, 0] for j in range(i)) for i in range(1, 4))"),
    (0, "sin(cos(tan(asin(acos(tanh(log(log10(sqrt(abs(sign(x))))))))))) + atan2(floor(x), ceil(round(+x)))"),
    (0, "x[4095, 0] + (x[0, 7]\n  >= 2) == (x > 0) \\\n"),
    (0, "x if x > 1 and not x or lambda: 'text' else np.sqrt(x)[1:2]"),
]

for number, (choices, code) in enumerate(SEEDS):
    Path(sys.argv[1], f"seed-{number}").write_bytes(bytes([choices | number % 4]) + code.encode())
