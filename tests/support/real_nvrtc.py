"""Compiles generated kernels with the real NVRTC that the build found, as a worker would."""

import ctypes
import re
import subprocess
import tempfile
from functools import cache
from importlib import metadata
from pathlib import Path

from harness import PROGRAM, ROOT


def strings(texts):
    return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))


@cache
def library():
    path = Path(re.search(r"HALOD_NVRTC:FILEPATH=(.*)", (PROGRAM.parent / "CMakeCache.txt").read_text())[1]).resolve()
    ctypes.CDLL(max(path.parent.glob("libnvrtc-builtins.so.*")))
    return ctypes.CDLL(path)


@cache
def headers():
    embedding = (PROGRAM.parent / "kernel_headers.c").read_text()
    names = re.findall(r'"([^"]+)", ', embedding.split("kernel_header_names")[1])
    return names, [Path(file).read_text() for file in re.findall(r'EMBED_FILE\(\w+, "(.*)"\)', embedding)]


def options():
    declaration = re.search(r"common_options\[\] = \{(.*?)\}", (ROOT / "gpu/codegen/compiler.c").read_text(), re.S)
    return re.findall(r'"(.*?)"', declaration[1])


def output_of(program, part):
    size = ctypes.c_size_t()
    getattr(library(), f"nvrtcGet{part}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value + 1)
    getattr(library(), f"nvrtcGet{part}")(program, text)
    return text.raw[: size.value]


def text_of(program, part):
    return output_of(program, part).rstrip(b"\0").decode()


def disassembled(image):
    program = next(file.locate() for file in metadata.files("nvidia-cuda-nvdisasm") if file.name == "nvdisasm")
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(image)
        return subprocess.run([program, "-c", file.name], capture_output=True, text=True, check=True).stdout


def compile_kernel(source, architecture):
    """The PTX, the machine code, and the log with ptxas's report."""
    nvrtc, program = library(), ctypes.c_void_p()
    names, texts = headers()
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), source.encode(), b"pass.cu", len(names), strings(texts), strings(names)
    )
    words = [*options(), f"--gpu-architecture=sm_{architecture}", "--ptxas-options=-v", "--no-cache"]
    failed = nvrtc.nvrtcCompileProgram(program, len(words), strings(words))
    ptx, image, log = text_of(program, "PTX"), output_of(program, "CUBIN"), text_of(program, "ProgramLog")
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert not failed, log
    return ptx, image, log
