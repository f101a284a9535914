"""Every defense against a dense transcription of its formula: logits and link gradients."""

import math
from functools import partial

import pytest
import torch
from torch.nn.functional import elu, leaky_relu, normalize
from torch.testing import assert_close

from robench import Adjacency
from robench.core.registry import names, resolve
from robench_defenses import BBRW, Symmetric


def eye(a):
    return torch.eye(len(a), dtype=a.dtype)


def either(a):
    return 1 - (1 - a) * (1 - a.T)


def normalised(m, floor=0):
    scale = m.sum(1).clamp(min=floor).rsqrt()
    return scale[:, None] * m * scale


def symmetric(a):
    return normalised(either(a) + eye(a))


def walk(a, beta=0.7):
    m = beta * a + (1 - beta) * a.T + eye(a)
    return m / m.sum(1, keepdim=True)


def loopless_walk(a, beta):
    m, floor = beta * a + (1 - beta) * a.T, min(weight for weight in (beta, 1 - beta) if weight)
    m = m + torch.diag((floor - m.sum(1)).clamp(min=0))
    return m / m.sum(1, keepdim=True)


def unit_rows(x):
    return torch.nn.functional.normalize(x, p=1)


def mlp(m, x, a):
    first, second = m.mlp[1], m.mlp[4]
    return (x @ first.weight + first.bias).relu() @ second.weight + second.bias


def gcn(m, x, a, operator=symmetric, aggregate=torch.matmul):
    h = (aggregate(operator(a), x @ m.first.weight) + m.first_bias).relu()
    return aggregate(operator(a), h @ m.second.weight) + m.second_bias


def appnp(m, x, a, operator=symmetric):
    z = h = mlp(m, x, a)
    for _ in range(10):
        z = 0.9 * operator(a) @ z + 0.1 * h
    return z


def jaccard_gcn(m, x, a, operator=symmetric):
    has = x != 0
    similarity = (has[:, None] & has).sum(2) / (has[:, None] | has).sum(2).clamp(min=1)
    return gcn(m, x, a * (similarity >= m.threshold), operator)


def rgcn(m, x, a):
    loops = either(a) + eye(a)
    inverse = torch.diag(1 / loops.sum(1))
    mean = variance = x
    for to_mean, to_variance in (m.first_mean, m.first_variance), (m.second_mean, m.second_variance):
        mean, variance = elu(mean @ to_mean.weight), (variance @ to_variance.weight).relu()
        attention = (-variance).exp()
        mean = symmetric(a) @ (mean * attention)
        variance = inverse @ loops @ inverse @ (variance * attention**2)
    return mean


def grand(m, x, a, operator=symmetric):
    mixed = sum(operator(a).matrix_power(k) for k in range(9)) / 9
    h = (mixed @ (0.5 * unit_rows(x)) @ m.first.weight + m.first_bias).relu()
    return h @ m.second.weight + m.second.bias


def elastic(m, x, a):
    i, j = torch.triu_indices(len(a), len(a), 1)
    incidence = (eye(a)[i] - eye(a)[j]) * (1 + either(a).sum(1)).rsqrt()
    w, gamma = either(a)[i, j, None], 0.25
    f = h = mlp(m, x, a)
    z = torch.zeros_like(incidence @ h)
    for _ in range(10):
        y = gamma * h + (1 - gamma) * symmetric(a) @ f
        u = z + incidence @ (y - gamma * incidence.T @ (w * z)) / (2 * gamma)
        z = u * m.lambda1 / u.square().sum(1, keepdim=True).clamp(min=m.lambda1**2).sqrt()
        f = y - gamma * incidence.T @ (w * z)
    return f


def soft_median(matrix, z):
    ordered, order = z.sort(0)
    rows = []
    for weights in matrix:
        reached = weights[order].cumsum(0) >= weights.sum() / 2 - 1e-9
        median = ordered.gather(0, reached.int().argmax(0, keepdim=True))
        distances = ((median - z).square().sum(1) + 1e-12).sqrt()
        soft = weights * (-distances / (0.5 * math.sqrt(z.shape[1]))).exp()
        rows.append(weights.sum() * soft @ z / soft.sum())
    return torch.stack(rows)


def shared_source(a):
    scale = (1 + a.sum(0)).rsqrt()
    return scale[:, None] * (a.T @ torch.diag(1 / a.sum(1).clamp(min=1)) @ a + eye(a)) * scale


def dgcn(m, x, a):
    for layer, bias in (m.first, m.first_bias), (m.second, m.second_bias):
        matrices = symmetric(a), shared_source(a), shared_source(a.T)
        x = torch.cat([g @ x @ layer.weight + bias for g in matrices], 1).relu()
    return m.classifier(x)


def pagerank_laplacian(a):
    p = walk(a, 1)
    root = torch.linalg.solve(eye(a) - 0.9 * p.T, a.new_full((len(a),), 0.1 / len(a))).sqrt()
    flow = root[:, None] * p / root
    return normalised((flow + flow.T) / 2)


def magnet(m, x, a):
    turn = torch.tensor(1j * m.phase, dtype=torch.complex128).exp()
    entries = a * (1 - a.T) * turn / 2 + a.T * (1 - a) / turn / 2 + a * a.T
    scale = ((a + a.T) / 2).sum(1).clamp(min=0.5).rsqrt()
    c, z = scale[:, None] * entries * scale, (1 + 1j) * x
    for own, others in (m.first_own, m.first_others), (m.second_own, m.second_others):
        z = z @ own.weight.cdouble() - c @ z @ others.weight.cdouble() + (1 + 1j) * own.bias
        z = z * (z.real >= 0)
    return m.classifier(torch.cat([z.real, z.imag], 1))


def undirected_magnet(m, x, a):
    for own, others in (m.first_own, m.first_others), (m.second_own, m.second_others):
        x = (x @ own.weight - normalised(either(a), floor=1) @ x @ others.weight + own.bias).relu()
    return m.classifier(x)


def out_hop(m, x, a):
    return walk(a, 1) @ mlp(m, x, a)


def bounded(m, x, a):
    h = mlp(m.student, x, a)
    return h + m.bound * either(a) @ eye(h.T)[h.argmax(1)] / (1 + either(a).sum(1, keepdim=True))


def gat(m, x, a):
    for layer in m.first, m.second:
        heads = []
        for k, z in enumerate((x @ layer.linear.weight).chunk(len(layer.own), 1)):
            scores = leaky_relu((z @ layer.own[k])[:, None] + z @ layer.other[k], 0.2)
            weights = (either(a) + eye(a)) * scores.exp()
            heads.append(weights @ z / weights.sum(1, keepdim=True))
        out = torch.cat(heads, 1) + layer.bias
        x = elu(out)
    return out


def mean_of(a):
    return a / a.sum(1, keepdim=True).clamp(min=1)


def sage(m, x, a):
    for own, others in (m.first_own, m.first_others), (m.second_own, m.second_others):
        out = x @ own.weight + mean_of(either(a)) @ x @ others.weight + own.bias
        x = out.relu()
    return out


def dir_gnn(m, x, a):
    p = a / (a.sum(1).clamp(min=1)[:, None] * a.sum(0).clamp(min=1)).sqrt()
    along, against = (mean_of(a), mean_of(a.T)) if m.mean else (p, p.T)
    for layer in m.first, m.second:
        out = m.alpha * along @ x @ layer.outward.weight + (1 - m.alpha) * against @ x @ layer.inward.weight
        out = out + x @ layer.own.weight + layer.own.bias
        x = out.relu()
    return out


def gnn_guard(m, x, a):
    def guarded(h):
        c = normalize(h) @ normalize(h).T
        c, s = c * (c >= m.threshold), either(a) * (1 - eye(a))
        k, total = (s * (c > 0)).sum(1, keepdim=True), (s * c).sum(1, keepdim=True)
        # In an empty row, the limit as any one link's weight goes to 0.
        others = torch.where(k > 0, s * c / (total + (k == 0)) * k, s * (c > 0))
        return (others + eye(a)) / (k + 1)

    h, beta = (guarded(x) @ x @ m.first.weight + m.first_bias).relu(), m.memory.sigmoid()
    return (beta * guarded(x) + (1 - beta) * guarded(h)) @ h @ m.second.weight + m.second_bias


def rung_weights(m, f):
    y = (((f[:, None] - f).square().sum(2) + 1e-12).sqrt() + 0.01).sqrt()
    return (1 / (2 * y) - 1 / (2 * m.gamma)).clamp(min=0) * (1 - eye(f))


def rung(m, x, a):
    d = 1 + either(a).sum(1, keepdim=True)
    f = h = mlp(m, x, a)
    for _ in range(10):
        w = rung_weights(m, f / d.sqrt())
        f = ((w * symmetric(a)) @ f + h / 9) / ((w * either(a)).sum(1, keepdim=True) / d + 1 / 9)
    return f


def walking_rung(m, x, a):
    f = h = mlp(m, x, a)
    for _ in range(10):
        w = rung_weights(m, f) * walk(a)
        f = (w @ f + h / 9) / (w.sum(1, keepdim=True) + 1 / 9)
    return f


FORMULAS = {
    "mlp": mlp,
    "distilled-mlp": mlp,
    "out-hop": out_hop,
    "distilled-out-hop": out_hop,
    "distilled-bounded": bounded,
    "gcn": gcn,
    "adv-gcn": gcn,
    "bbrw-adv-gcn": partial(gcn, operator=walk),
    "bbrw-gcn": partial(gcn, operator=walk),
    "bbrw-gcn:beta=0.75,self_loops=dangling": partial(gcn, operator=partial(loopless_walk, beta=0.75)),
    "gcn-rw-out": partial(gcn, operator=partial(walk, beta=1)),
    "gcn-rw-in": partial(gcn, operator=partial(walk, beta=0)),
    "gcn-rw-in:self_loops=dangling": partial(gcn, operator=partial(loopless_walk, beta=0)),
    "appnp": appnp,
    "bbrw-appnp": partial(appnp, operator=walk),
    "appnp-rw-out": partial(appnp, operator=partial(walk, beta=1)),
    "appnp-rw-in": partial(appnp, operator=partial(walk, beta=0)),
    "jaccard-gcn:threshold=0.19": jaccard_gcn,
    "bbrw-jaccard-gcn:threshold=0.19": partial(jaccard_gcn, operator=walk),
    "rgcn": rgcn,
    "grand": grand,
    "bbrw-grand": partial(grand, operator=walk),
    "gat:heads=1": gat,
    "gat:heads=3": gat,
    "sage": sage,
    "dir-gnn": dir_gnn,
    "dir-gnn:alpha=0.8,mean=true": dir_gnn,
    "gnn-guard": gnn_guard,
    "gnn-guard:threshold=0.4": gnn_guard,
    "rung": rung,
    "rung:gamma=1.2": rung,
    "bbrw-rung": walking_rung,
    "elastic-gnn:lambda1=0.7": elastic,
    "soft-median": partial(gcn, aggregate=soft_median),
    "bbrw-soft-median": partial(gcn, operator=walk, aggregate=soft_median),
    "dgcn": dgcn,
    "digcn:iterations=200": lambda m, x, a: gcn(m, unit_rows(x), a, pagerank_laplacian),
    "magnet": magnet,
    "magnet:q=0.1": magnet,
    "magnet-undirected": undirected_magnet,
}
each_defense = pytest.mark.parametrize("spec", FORMULAS)


def sparse_logits(model, x, a):
    """Every absent link is a candidate of weight 0."""
    return model(model.encode(x), Adjacency.from_dense(a, torch.ones_like(a, dtype=bool)))


def link_gradient(logits, a):
    pull = torch.randn(logits.shape, generator=torch.Generator().manual_seed(0), dtype=a.dtype)
    (gradient,) = torch.autograd.grad((logits * pull).sum() + 0 * a.sum(), a)
    return gradient * (1 - eye(a))


def test_every_built_in_defense_has_a_formula():
    built_in = {name for name in names("defense") if resolve("defense", name).is_builtin}
    assert built_in == {spec.partition(":")[0] for spec in FORMULAS}


@each_defense
@pytest.mark.parametrize("weighted", [False, True])
def test_logits_and_link_gradients(spec, weighted, build, x, links):
    model, a = build(spec), links
    if weighted:
        a = a * torch.empty_like(a).uniform_(0.2, 0.8, generator=torch.Generator().manual_seed(0))
    a.requires_grad_()
    ours, expected = sparse_logits(model, x, a), FORMULAS[spec](model, x, a)
    assert_close(ours, expected)
    assert_close(link_gradient(ours, a), link_gradient(expected, a), atol=1e-5, rtol=1e-5)


@each_defense
def test_sparse_features_give_the_same_logits_and_stay_sparse(spec, build, graph, x, links):
    expected, model = FORMULAS[spec](build(spec), x, links), build(spec).float()
    assert_close(model(model.encode(graph.x), graph.adj), expected.float(), atol=1e-4, rtol=1e-4)
    if "distilled" not in spec:
        model.train().loss(graph.x, graph.adj, graph.y, torch.arange(6)).backward()
        assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
    assert graph.x.dense is None


@pytest.mark.parametrize("spec", [spec for spec in FORMULAS if "mlp" not in spec and "jaccard" not in spec])
def test_a_first_link_of_an_isolated_node_has_a_gradient(spec, build, x, links):
    links.requires_grad_()
    gradient = link_gradient(sparse_logits(build(spec), x, links)[0], links)
    assert gradient.isfinite().all()
    assert (gradient[0].abs() + gradient[:, 0].abs()).max() > 1e-3


@pytest.mark.parametrize("beta", [0, 0.3, 0.7, 1])
def test_without_loops_the_walk_is_the_papers_formula(beta, links):
    weights = beta * links + (1 - beta) * links.T
    expected = unit_rows(weights) + torch.diag(weights.sum(1) == 0)
    assert_close(BBRW(beta, "dangling")(Adjacency.from_dense(links)).to_dense(), expected)


def test_operators_match_their_formulas(links):
    adj = Adjacency.from_dense(links)
    assert_close(Symmetric()(adj).to_dense(), symmetric(links))
    assert_close(BBRW(0.7)(adj).to_dense(), walk(links, 0.7))
    assert_close(BBRW(0.2)(adj).to_dense(), walk(links, 0.2))


def test_digcn_is_close_to_its_fixed_point_by_default(build, links):
    matrix = build("digcn").operator(Adjacency.from_dense(links)).to_dense()
    assert_close(matrix, pagerank_laplacian(links), atol=2e-3, rtol=0)
