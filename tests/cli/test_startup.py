"""Start-up defers slow imports, and code that uses a deferred module gets the real one."""

import json
import os
import subprocess
import sys
from importlib import import_module

import pytest

from reportgen.cli.lazy_imports import defer_imports
from tests.parameters import mark_slow
from tests.support import ROOT

FITTING_SCRIPT = """
import sys
from reportgen.cli import startup
startup.import_fitting()
deferred = set(startup._DEFERRED_FITTING_MODULES)
assert not deferred & set(sys.modules), deferred & set(sys.modules)

import numpy as np
from statsmodels.discrete.discrete_model import Logit, NegativeBinomial
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.nonparametric.smoothers_lowess import lowess
from statsmodels.regression.linear_model import OLS

# With two groups, the fitted values of each model are the group means.
x = np.column_stack([np.ones(8), [0, 0, 0, 0, 1, 1, 1, 1]])
y, counts = np.array([0, 0, 0, 1, 0, 1, 1, 1]), np.array([0, 0, 1, 7, 0, 2, 3, 15])
fits = [OLS(y, x).fit(), Logit(y, x).fit(disp=0), GLM(y, x, families.Poisson()).fit()]
assert np.allclose(lowess(2 * np.arange(9.0), np.arange(9.0))[:, 1], 2 * np.arange(9))
assert not deferred & set(sys.modules), deferred & set(sys.modules)

for link in (families.links.Probit(), families.links.CDFLink()):
    fits.append(GLM(y, x, families.Binomial(link)).fit())
assert all(np.allclose(fit.predict(), 0.25 + x[:, 1] / 2) for fit in fits)
negative_binomial = NegativeBinomial(counts, x).fit(disp=0, maxiter=200)
assert np.allclose(negative_binomial.predict(), 2 + 3 * x[:, 1], rtol=1e-3)
assert np.isclose(fits[0].pvalues[1], 0.2070312)  # R: t.test(y ~ g, var.equal = TRUE)

import scipy.sparse.linalg
from scipy import optimize, stats
assert stats.__file__ and optimize.__file__
assert isinstance(stats.nbinom, stats.rv_discrete)
assert np.isclose(optimize.brentq(np.cos, 0, 3), np.pi / 2)
assert np.allclose(scipy.sparse.linalg.lsqr(x, y)[0], [0.25, 0.5])
"""


def test_libraries_work_with_deferred_imports():
    argv = [sys.executable, "-W", "error::RuntimeWarning", "-c", FITTING_SCRIPT]
    process = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize(
    "setup", ["pass", mark_slow("import matplotlib")], ids=["subprocess", "in_process"]
)
def test_pdf_run_leaves_no_temporary_files(tmp_path, setup):
    """WeasyPrint copies the fonts to a temporary directory in the process that renders."""
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    script = f"{setup}; from reportgen.cli import main; main()"
    argv = [sys.executable, "-c", script, "run", "configs/forest.yaml", "-o", tmp_path / "r.pdf"]
    environment = os.environ | {"TMPDIR": str(temporary_directory)}
    subprocess.run(argv, cwd=ROOT, env=environment, capture_output=True, check=True)
    assert (tmp_path / "r.pdf").exists()
    assert list(temporary_directory.iterdir()) == []


# A plain linear report imports no module whose name, after "reportgen.", starts with one of these.
OPTIONAL_MODULES = {
    "analysis.": "categories comparison event_study focal hypotheses importance imputation "
    "inverse_prediction mediation optimization prediction results selection subgroups survival "
    "time_series unadjusted validation visits",
    "inference.": "bootstrap equations pooling satterthwaite survey",
    "models.": "cox.model gamma glm.model glmm.model iv.model mixed multinomial ordinal "
    "repeated.model",
    "report.": "categories layouts survival",
    "render.": "docx latex pdf xlsx",
    "": "imputation monitoring.refit",
}
OPTIONAL_LIBRARIES = ("scipy.sparse", "scipy.stats", "statsmodels.discrete")


def test_plain_report_imports_no_optional_feature(tmp_path):
    config = tmp_path / "config.yaml"
    data = ROOT / "tests/reference/data.csv"
    config.write_text(json.dumps({"data": str(data), "formula": "y ~ x + z", "output": "r.html"}))
    # With matplotlib loaded, the report is rendered in the same process.
    script = (
        "import sys, matplotlib; from reportgen.cli import execute_command; "
        "assert execute_command(sys.argv[1:]) == 0; print(*sys.modules)"
    )
    argv = [sys.executable, "-c", script, "run", "--quiet", config]
    process = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, check=True)
    modules = process.stdout.split()
    assert "reportgen.render.html.writer" in modules
    prefixes = [
        f"reportgen.{package}{name}"
        for package, names in OPTIONAL_MODULES.items()
        for name in names.split()
    ]
    assert [name for name in modules if name.startswith((*prefixes, *OPTIONAL_LIBRARIES))] == []


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """Return a function that writes a module beside `heavy.slow` and returns its name."""
    (tmp_path / "heavy/slow").mkdir(parents=True)
    (tmp_path / "heavy/__init__.py").touch()
    (tmp_path / "heavy/slow/__init__.py").write_text("class Base: answer = 42")
    (tmp_path / "heavy/slow/inner.py").write_text("answer = 42")

    def write_source(source):
        (tmp_path / "heavy/user.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        return "heavy.user"

    yield write_source
    for name in [name for name in sys.modules if name.split(".")[0] == "heavy"]:
        del sys.modules[name]


def test_subclass_of_proxy_gets_real_base(write_module):
    name = write_module("from heavy.slow import Base\nclass Own(Base): pass")
    with defer_imports(["heavy.slow"]):
        user = import_module(name)
    assert user.Own.__bases__ == (import_module("heavy.slow").Base,)


def test_failed_deferral_warns_and_normal_import_works(write_module):
    name = write_module("from heavy.slow.inner import answer")
    with pytest.warns(RuntimeWarning, match="heavy.slow.inner"), defer_imports(["heavy.slow"]):
        import_module(name)
    assert import_module(name).answer == 42
