"""From text to derivatives and to kernels, held against SymPy, mpmath and NumPy."""

import contextlib
import re

import numpy as np
import pytest
import sympy
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from lattices import ALL, ensemble
from mutations import mutated

from argand import Field, Formula, InputError
from argand.compute import compiler
from argand.formulas.calculus import gradient, laplacian
from argand.formulas.functions import FUNCTIONS
from argand.formulas.graph import ZERO, parameter, variable, walk
from argand.formulas.parser import Vocabulary, parse
from argand.formulas.tokens import FormulaError, Settled
from argand.formulas.values import evaluate

X, Y, P = variable(0), variable(1), parameter("p")
NAMES = Vocabulary({"x": X, "y": Y, "p": P})
POINT = {X: 0.4 + 0.3j, Y: -0.7 + 0.2j, P: 1.3 - 0.4j}


def value(text, **names):
    nodes = {name: parameter(name) for name in names}
    return complex(evaluate([parse(text, Vocabulary(nodes))], {nodes[name]: v for name, v in names.items()})[0])


@pytest.mark.parametrize(
    ("text", "names", "expected"),
    [
        ("-z^2", {"z": 3}, -9),
        ("2^3^2 - 2**-1", {}, 511.5),
        ("8/4/2 - 1 - 1", {}, -1),
        ("2i*I + 1.5j + .5e1 + 1e-1i", {}, 3 + 1.6j),
        ("lambda*beta + gamma*N - S*E", {"lambda": 2, "beta": 3, "gamma": 5, "N": 7, "S": 1, "E": 4}, 37),
        ("β·z² − λ×z⁻¹ + π", {"β": 2, "lambda": 6, "z": 3}, 16 + np.pi),
        ("mu + µ + ϕ", {"μ": 1, "φ": 5}, 7),
        ("j*e^z + 2i + arctan(0)", {"j": 3, "z": 1}, 3 * np.e + 2j),
        ("\n  Cos(z)\t+\r\n ln(z)\xa0", {"z": 1}, np.cos(1)),
        ("1 + 2 i*z^3/3 + 2*i^2 + (2i)^2 + z^(2i)/z^i/z^i", {"z": 3}, -4 + 18j),
        ("z^2*3i + z*-2 + z * -2 + z₁^-1*z + e^(-z)*e^z", {"z": 3, "z1": 2}, -9.5 + 27j),
        ("sqrt(z) + z^1.5 + log(z)", {"z": -4}, 2j - 8j + np.log(4) + np.pi * 1j),
    ],
)
def test_what_physicists_type(text, names, expected):
    assert value(text, **names) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message", "marked"),
    [
        ("x + pp*y", "unknown name pp: did you mean p?", "pp"),
        ("2x", "write a product with *", "x"),
        ("x (y + 1)", "x is not a function", "x"),
        ("abs(x)", "abs is not holomorphic", "abs"),
        ("x*conjugate(x)", "not holomorphic", "conjugate"),
        ("Re(x)", "not holomorphic", "Re"),
        ("|x|^2", "not holomorphic", "|"),
        ("(x + y", "a ) is missing", ""),
        ("3/2 i*x", "can be read in two ways", "2 i"),
        ("3/-2i", "write 3/2*i or 3/(2i)", "2i"),
        ("x^3 i/3", "write z^3*i or z^(3i)", "3 i"),
        ("x**-3j", "write z^3*i or z^(3i)", "3j"),
        ("2i^2", "write 2*i^2 or (2i)^2", "2i"),
        ("x - 2 I²", "write 2*i^2 or (2i)^2", "2 I"),
        ("x^1/2", "write z^(1/2)", "/"),
        ("x^-1/2", "write z^(1/2)", "/"),
        ("e^-x^2/2", "write exp(a*b)", "/"),
        ("e^p*cos(x)", "write exp(a*b)", "*"),
        ("e⁻ˣ", "write a power with ^", "⁻"),
        ("x²⁺ᵖ", "write a power with ^", "⁺"),
        ("pⁱ", "write a power with ^", "pⁱ"),
        ("x₊ - y", "lowered signs", "₊"),
        ("x* + x", "a conjugate z* is not holomorphic", "*"),
        ("0^x", "not holomorphic", "^"),
        ("x + ", "ends too soon", ""),
        ("x)", "makes no sense", ")"),
        ("x^{2}", "without TeX", "{"),
        ("\\beta*x", "without TeX", "\\"),
        ("2*[x + y]", "round brackets", "["),
        ("x\u200b*y", "invisible", ""),
        ("x.real", "makes no sense", "."),
        ("coss(x)", "did you mean cos?", "coss"),
        ("__import__('os')", "unknown function", "__import__"),
        ("x^1e9", "at most 1000", "^"),
        ("(x^999)^999", "at most 1000", "^"),
        ("9^9^9^9", "at most 1000", "^"),
        ("1e999*x", "too large", "1e999"),
        ("x/(y - y)", "divides by zero", "/"),
        ("x + log(0)", "has no value", "log"),
        ("(" * 60 + "x" + ")" * 60, "nested at most", "("),
    ],
)
def test_what_is_refused_is_marked(text, message, marked):
    with pytest.raises(FormulaError) as refusal:
        parse(text, NAMES)
    reason, shown, mark = str(refusal.value).split("\n")
    assert message in reason
    assert shown[mark.index("^") : len(mark)].strip() == marked


def test_a_shift_that_would_reach_only_an_exponent_is_refused():
    phi, a = variable(0, (0,)), parameter("a", (0,))
    names = Vocabulary({"phi": phi, "p": P, "a": a}, ("t",))
    for text in "phi^2[t+1]", "phi^-p[t-1]":
        with pytest.raises(FormulaError, match="only the exponent would be shifted"):
            parse(text, names)
    assert parse("phi^a[t+1]", names).operands == (phi, parameter("a", (1,)))


def test_a_stored_formula_keeps_its_meaning_and_lends_it_to_no_other():
    for text, meant in {"x^3 i/3": "x^(3i)/3", "2i^2": "-4", "x⁻ʸ": "x - y", "e^-x/2": "exp(-x)/2"}.items():
        assert parse(Settled(text), NAMES) is parse(meant, NAMES)
        with pytest.raises(FormulaError, match="two ways"):
            parse(text, NAMES)


def test_a_name_is_defined_in_one_spelling():
    for model in (
        lambda: Formula(variables="z", action="z^2", parameters={"beta": 1, "β": 2}),
        lambda: Formula(variables=["mu", "µ"], action="mu^2"),
        lambda: Formula(variables="σ", action="σ^2", parameters={"sigma": 1}),
        lambda: Field(lattice=[4], complex="φ", real="phibar", action="φ*φbar"),
    ):
        with pytest.raises(InputError, match="is given twice, also as"):
            model()


@given(st.lists(st.sampled_from([*"xyp0192i.+-*/^(),[] ²'\0", "exp(", "log(", "sqrt(", "1e300", "tanh("]), max_size=25))
@settings(max_examples=1000)
def test_any_text_is_read_or_refused(words):
    with contextlib.suppress(InputError):
        model = Formula(variables=["x", "y"], weight="".join(words), parameters={"p": 2}, angles=[])
        assert len(model.forces) == 2


expressions = st.recursive(
    st.sampled_from(["x", "y", "p", "x", "y", "2", "0.5i"]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*/"), inner),
        st.builds("({})^{}".format, inner, st.sampled_from(["2", "3", "(-2)", "0.5", "p", "(1/3)", "y"])),
        st.builds("{}({} + 0.1*x)".format, st.sampled_from(sorted(set(FUNCTIONS) - {"ln"})), inner),
    ),
    max_leaves=6,
)


@given(expressions)
@settings(max_examples=60)
def test_values_and_derivatives_are_sympys(text):
    x, y, _ = symbols = sympy.symbols("x y p")
    theirs = sympy.sympify(text.replace("0.5i", "(I/2)"))
    wanted = [theirs, theirs.diff(x), theirs.diff(y), theirs.diff(x, 2) + theirs.diff(y, 2)]
    with contextlib.suppress(FormulaError):  # such as 1/(x - x)
        slopes = gradient(ours := parse(text, NAMES))
        found = evaluate([ours, slopes.get(X, ZERO), slopes.get(Y, ZERO), laplacian(ours)], POINT)
        expected = [complex(f.evalf(subs=dict(zip(symbols, POINT.values(), strict=True)))) for f in wanted]
        np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-10)


unbracketed = st.recursive(
    st.sampled_from(["x", "y", "p", "2.0", "0.5", "3e-1"]),
    lambda inner: st.one_of(
        st.builds("{}{}{}".format, inner, st.sampled_from(["+", " - ", "*", "/", "*-", "**2.0*", "**-1.0/"]), inner),
        st.builds("{}({})".format, st.sampled_from(["", "-", "exp", "cos"]), inner),
    ),
    max_leaves=6,
)


@given(unbracketed.flatmap(lambda text: st.just(text.encode()) | mutated(text.encode(), b"xyp2.e+-*/() ")))
@settings(max_examples=500)
def test_what_is_read_has_the_value_that_python_gives_it(typed):
    text = " ".join(typed.decode().split())
    try:
        [found] = evaluate([parse(text, NAMES)], POINT)
    except FormulaError as error:
        assert re.search(r"at character \d+\n", str(error))
        return
    names = {"x": POINT[X], "y": POINT[Y], "p": POINT[P], "e": np.e, "exp": np.exp, "cos": np.cos}
    with np.errstate(all="ignore"):
        expected = eval(re.sub(r"(?<![\w.])0+(?=\d)", "", text), names)
    assert found == pytest.approx(expected, rel=1e-9, abs=1e-12)


@given(expressions, st.data())
def test_typography_changes_no_formula(text, data):
    forms = {"-": "−–‐‑－", "*": "·⋅×∗", "/": "∕", "^": ["**"], " ": "\xa0\u2009\t\n", "x": "𝑥ｘ", "(": "（"}
    typeset = "".join(data.draw(st.sampled_from([c, *forms[c]])) if c in forms else c for c in text)
    try:
        plain = parse(text, NAMES)
    except FormulaError:  # such as 1/(x - x)
        reject()
    assert parse(typeset, NAMES) is plain


def test_second_derivatives_of_a_hundred_variables_stay_small():
    names = {f"x{k}": variable(k) for k in range(100)}
    square = "+".join(f"{name}^2" for name in names)
    found = laplacian(laplacian(parse(f"({square})^2", Vocabulary(names))))
    assert len(walk([found])) < 5000
    assert evaluate([found], dict.fromkeys(names.values(), 0.3))[0] == pytest.approx(8 * 100 * 102)


def placed(model, z):
    made = ensemble(model, replicas=len(z))
    made.configurations()[ALL] = np.reshape(z, made.configurations().shape)
    made.restore({})
    return made


def test_functions_in_lanes_are_numpys():
    random = np.random.default_rng(1)
    z = (random.normal(size=(4000, 2)) * 10.0 ** random.uniform(-8, 1.5, (4000, 2))).view(complex)[:, 0]
    z = np.concatenate([z, [1, -1, 1j, -1j, -1e-300, 1e60 - 0j, 2e5, -3 + 100j]])
    theirs = {"exp(i*z)": lambda z: np.exp(1j * z), "z^p": lambda z: z ** (0.3 + 0.1j), "z^-3": lambda z: z**-3.0}
    theirs |= {f"{name}(z)": getattr(np, name) for name in ("log", "sqrt", "sin", "cos", "sinh", "cosh")}
    for few in [*theirs.items()], [*theirs.items()][3:6]:  # as subroutines, and inlined
        model = Formula(variables="z", action="z^2", parameters={"p": 0.3 + 0.1j}, observables={k: k for k, _ in few})
        made = placed(model, z)
        made.observe()
        sums = (
            made.lattice.machine.fetch(made.lives.rows)[:, 0, 5 : 5 + 2 * len(few)]
            .swapaxes(1, 2)
            .reshape(-1, 2 * len(few))
        )
        for (text, function), found in zip(few, sums[: len(z)].copy().view(complex).T, strict=True):
            with np.errstate(all="ignore"):
                expected = function(z)
            compared = (abs(expected) < 1e300) & ((abs(z) < 1e6) | (text[:3] in ("log", "sqr", "z^p", "z^-")))
            floor = 1e-15 * (text[:3] in ("log", "sin", "cos"))
            np.testing.assert_allclose(found[compared], expected[compared], rtol=3e-14, atol=floor, err_msg=text)


@pytest.mark.parametrize(
    ("keys", "z", "drift"),
    [
        ({"weight": "(z - i)^2 * exp(-z^2)"}, [-100, -3 + 1j, 1e5], lambda z: 2 / (z - 1j) - 2 * z),
        ({"action": "-log((z - i)^2 * exp(-z^2))"}, [-100, -3 + 1j], lambda z: 2 / (z - 1j) - 2 * z),
        ({"weight": "exp(-(z - 3)^2) + exp(-(z + 3)^2)"}, [-200, 0.1, 90 + 2j], lambda z: 6 * np.tanh(6 * z) - 2 * z),
        ({"weight": "cosh(500*z)^40 * exp(-z^2)"}, [-20, 1e-3, 7 + 1j], lambda z: 2e4 * np.tanh(500 * z) - 2 * z),
        (
            {"weight": "(1 + z^2)^0.3 * sqrt(z)"},
            [-2 + 1e-9j, -2 - 1e-9j, 3j],
            lambda z: 0.6 * z / (1 + z * z) + 0.5 / z,
        ),
        ({"action": "z^n + tanh(z)", "parameters": {"n": 4}}, [0, -2, 900], lambda z: np.tanh(z) ** 2 - 1 - 4 * z**3),
    ],
)
def test_logarithms_neither_overflow_nor_meet_a_cut(keys, z, drift):
    z = np.array(z, complex)
    np.testing.assert_allclose(placed(Formula(variables="z", **keys), z).drifts()[ALL].ravel(), drift(z), rtol=1e-12)


def test_a_dense_coupling_goes_through_tables():
    random, names = np.random.default_rng(2), [f"x{k}" for k in range(24)]
    m = random.normal(size=(24, 24)).round(3)
    modes = ["+".join(f"({entry})*{name}" for entry, name in zip(row, names, strict=True)) + "+c" for row in m]
    model = Formula(variables=names, action="+".join(f"g*({mode})^4/4" for mode in modes), parameters={"g": 1j, "c": 2})
    z = random.normal(size=(5, 24, 2)).view(complex)[..., 0]
    assert model._drift_code.factors
    np.testing.assert_allclose(placed(model, z).drifts()[ALL][:, 0], -1j * (z @ m.T + 2) ** 3 @ m, rtol=1e-11)


def test_a_parameter_compiles_nothing():
    def compiled(**parameters):
        model = Formula(variables="z", weight="(z - pole)^n * exp(-beta*z^2)", parameters=parameters)
        ensemble(model, replicas=64, drift_threshold=parameters["n"]).advance(1)
        return len(compiler._compiled)

    assert compiled(pole=1j, n=2, beta=4) == compiled(pole=0.5, n=2.5, beta="1+i") == compiled(pole=3j, n=1, beta=1)


def test_formulas_that_differ_never_share_a_kernel():
    for second, drift in ("a*i", np.sinh(0.5)), ("b", -2 * np.sin(1)):
        model = Formula(variables="z", action=f"cosh(a*z) + cos({second}*z)", parameters={"a": 1, "b": 2})
        assert placed(model, [0.5]).drifts()[ALL].item() == pytest.approx(-np.sinh(0.5) - drift)


def test_a_long_quotient_is_a_shallow_graph():
    model = Formula(variables="z", weight="exp(-z^2)" + "".join(f"/(z + {k}i)" for k in range(1, 600)))
    assert model.value_of(model.forces[0], np.zeros((1, 1))) == pytest.approx(1j * sum(1 / np.arange(1, 600)))


def test_sympy_expressions_are_formulas():
    z, sigma = sympy.symbols("z sigma")
    action = sigma * z**2 / 2 + sympy.Rational(1, 4) * z**4 + sympy.I * sympy.E * sympy.cos(z)
    model = Formula(variables=[z], action=action, parameters={sigma: 1 + sympy.I}, observables={"z2": z**2})
    assert placed(model, [0.5]).drifts()[ALL].item() == pytest.approx(-0.5 - 0.5j - 0.125 + 1j * np.e * np.sin(0.5))
    with pytest.raises(InputError, match="Abs is not holomorphic"):
        Formula(variables=[z], action=abs(z))
