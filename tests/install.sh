#!/usr/bin/env bash
# Install without extras, from a wheel and from a git URL, and use it from a read-only folder outside the checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
cd "$work"
"${PYTHON:-python3}" -m venv venv
venv/bin/pip wheel --quiet --no-deps "$checkout"

as_user() {  # root would write anyway, so it gives that power up
    if [ "$(id -u)" = 0 ]; then setpriv --bounding-set=-dac_override "$@"; else "$@"; fi
}

check() {
    package=$(venv/bin/python -c "import lyapopt; print(lyapopt.__path__[0])")
    chmod -R a-w "$package"
    as_user test ! -w "$package"
    as_user venv/bin/lyapopt compare iris --method quasi-newton
    as_user venv/bin/python -c "
from sklearn.datasets import load_iris
from lyapopt.sklearn import MLPClassifier, MLPRegressor
X, y = load_iris(return_X_y=True)
assert min(model(random_state=0).fit(X, y).score(X, y) for model in (MLPClassifier, MLPRegressor)) > 0.9"
    for extra in torch jax; do
        { venv/bin/python -c "import lyapopt.$extra" 2>&1 || true; } | grep -F "pip install \".[$extra]\""
    done
    { venv/bin/lyapopt reproduce gan 2>&1 || true; } | grep -F 'pip install ".[images]"'
    { venv/bin/lyapopt compare --scheduler 127.0.0.1:1 2>&1 || true; } | grep -F 'pip install ".[dask]"'
    chmod -R u+w "$package"
}

unset NUMBA_CACHE_DIR
venv/bin/pip install --quiet ./*.whl
XDG_CACHE_HOME=$work/cache check

venv/bin/pip install --quiet --force-reinstall --no-deps "git+file://$checkout"
mkdir -m 555 locked
XDG_CACHE_HOME=$work/locked check  # no cache can be written at all
echo "Both installs work."
