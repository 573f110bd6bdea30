"""Splits a PyTorch convolution over two processes, which exchange halos in place, and checks it against the whole one.

Run it as it is, or with --url for a server whose workers are on this host.
"""

import argparse

import torch
from torch.nn.functional import conv2d

import halod

RANKS, HALO = 2, 1


def convolve_own_part(rank: int, url: str) -> None:
    client = halod.Client(url)
    if client.workers()[0]["backend"] == "cuda":
        torch.cuda.set_device(rank % torch.cuda.device_count())
        torch.set_default_device("cuda")
    torch.manual_seed(0)  # So that every rank has the same images and weights.
    images, weights = torch.rand(4, 16, 256, 256, dtype=torch.float64), torch.rand(8, 16, 3, 3, dtype=torch.float64)
    whole = conv2d(images, weights, padding=HALO)

    for layout in ("NCHW", "NHWC"):
        for split in "HW":
            to_layout, to_nchw = ["NCHW".index(axis) for axis in layout], [layout.index(axis) for axis in "NCHW"]
            own = images.chunk(RANKS, "NCHW".index(split))[rank].permute(to_layout)
            name, axis = f"convolution-{layout}-{split}", layout.index(split)
            with client.halo_slab(name, rank, RANKS, own.shape, own.dtype, halo=HALO, axis=axis) as slab:
                padded = torch.from_dlpack(slab)
                padded[slab.inside] = own
                slab.exchange()
                part = conv2d(padded.permute(to_nchw), weights, padding=(0, HALO) if split == "H" else (HALO, 0))
            torch.testing.assert_close(part, whole.chunk(RANKS, "NCHW".index(split))[rank])
            print(f"rank {rank}: {layout}, split on {split}, matches the unsplit result", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="by default it starts a server")
    url = parser.parse_args().url
    with halod.Client(url) if url else halod.LocalCluster() as client:
        torch.multiprocessing.spawn(convolve_own_part, (client.url,), RANKS)


if __name__ == "__main__":
    main()
