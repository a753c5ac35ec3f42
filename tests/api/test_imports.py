"""Heavy libraries load only when they are needed."""

import subprocess
import sys


def find_loaded_modules(code, module_names):
    """Run `code` in a new interpreter, and return which of `module_names` it loaded."""
    script = f"import sys\n{code}\nprint(*sorted({module_names!r} & sys.modules.keys()))"
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_import_loads_no_heavy_library():
    heavy_libraries = {"sklearn", "faiss", "psycopg", "qdrant_client", "pyarrow", "matplotlib"}
    assert find_loaded_modules("import slimvec, slimvec.cli", heavy_libraries) == []


def test_fit_loads_neither_faiss_nor_scikit_learn():
    # Each bundles its own libomp, and loading both can crash a process on macOS.
    code = """
import numpy, slimvec
vectors = numpy.random.default_rng(0).standard_normal((100, 16))
for recipe in ("balanced8,pq2", "balanced8,bit16", "pca8,int8", "whiten8,q2", "truncate8,f16", "full,q4"):
    slimvec.fit(vectors, recipe, queries=vectors).documents(vectors)
"""
    assert find_loaded_modules(code, {"slimvec", "sklearn", "faiss"}) == ["slimvec"]
