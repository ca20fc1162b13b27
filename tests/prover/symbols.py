from sympy import Eq, IndexedBase, MatrixSymbol, Sum, exp, symbols

K, N, n, m = symbols("K N n m", integer=True, positive=True)
i, j, k, l, s, t = symbols("i j k l s t", integer=True)
a, b, c, alpha, beta, lam = symbols("a b c alpha beta lambda", real=True)
x, y, z, p, q, w, r, d, V, W, P, Q, theta = map(
    IndexedBase, ["x", "y", "z", "p", "q", "w", "r", "d", "V", "W", "P", "Q", "theta"]
)
A, C, M, X = (MatrixSymbol(name, n, n) for name in "ACMX")
B, G = MatrixSymbol("B", n, m), MatrixSymbol("G", m, n)
R = MatrixSymbol("R", m, m)
v, e, u = MatrixSymbol("v", n, 1), MatrixSymbol("e", n, 1), MatrixSymbol("u", m, 1)


def over(body, *indices, top=K):
    return Sum(body, *((index, 1, top) for index in indices))


def softmax(index):
    return exp(theta[index]) / over(exp(theta[j]), j)


ARM = {"where": {k: (1, K)}}
ARMS = {"where": {k: (1, K), l: (1, K)}}
SIMPLEX = {**ARMS, "given": [Eq(over(p[i], i), 1), p[k] >= 0]}
CHAIN = {"where": {s: (1, K), k: (1, K)}, "given": [Eq(over(P[s, j], j), 1), P[s, k] >= 0]}
