"""Haiku's layers and parameters, and NumPyro's sites, have the shapes that the libraries give them."""

import jax
import pytest

from jaxstatic_lint import check_source

PRELUDE = """\
import haiku as hk
import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

class TwoWayMLP(hk.Module):
    def __init__(self, name=None):
        super().__init__(name=name)
        self.first = hk.Linear(4)
    def encode(self, x):
        return hk.Linear(5)(x) * hk.get_parameter("gain", [5], init=jnp.ones)
    def __call__(self, x):
        return hk.Sequential([hk.Linear(6), lambda x: hk.Linear(7)(x)])(self.encode(self.first(x)))

def both():
    return TwoWayMLP()(jnp.ones(3)), TwoWayMLP(name="two_way_mlp_3")(jnp.ones(2)), TwoWayMLP()(jnp.ones(8))

def made(function):
    return hk.transform_with_state(function).init(jax.random.key(0))[0]

def run(function):
    net = hk.transform_with_state(function)
    params, state = net.init(jax.random.key(0))
    return net.apply(params, state, jax.random.key(0))[0]

def in_plates(distribution, **options):
    def model():
        with numpyro.plate("columns", 3), numpyro.plate("rows", 2):
            numpyro.sample("x", distribution, **options)
    return numpyro.infer.Predictive(model, num_samples=5)(jax.random.key(0))["x"]

def result():
    picture, text, words = jnp.ones((2, 9, 8, 4)), jnp.ones((2, 5, 6)), jnp.ones((2, 5), int)
    key, zeros = jax.random.key(0), hk.initializers.Constant(0)
    return """
FITTING = [
    "run(lambda: hk.nets.MLP([3, 7], w_init=zeros)(text))",
    "run(lambda: hk.Conv2D(5, 3, stride=2, padding='VALID')(picture))",
    "run(lambda: hk.Conv1D(3, 2, rate=2, padding=[(1, 0)], data_format='NCW')(text))",
    "run(lambda: hk.Conv2DTranspose(5, 3, stride=2, padding='VALID')(picture))",
    "run(lambda: hk.DepthwiseConv2D(2, 3, stride=(1, 2))(picture))",
    "run(lambda: hk.max_pool(picture, 2, 2, 'VALID'))",
    "run(lambda: hk.AvgPool((2, 1), (2, 1), 'SAME')(picture))",
    "run(lambda: hk.Flatten()(picture))",
    "run(lambda: hk.Reshape((-1, 6), preserve_dims=1)(picture))",
    "run(lambda: hk.LayerNorm(-1, True, True)(hk.Embed(7, 3)(words)))",
    "run(lambda: hk.BatchNorm(True, True, 0.9)(picture, True))",
    "run(lambda: hk.MultiHeadAttention(2, 4, w_init=zeros)(text[:, :3], text, text))",
    "run(lambda: hk.BatchApply(hk.Linear(3))(text))",
    "run(lambda: hk.dynamic_unroll(core := hk.LSTM(3), text, core.initial_state(2), False)[0])",
    "run(lambda: hk.static_unroll(core := hk.GRU(3), text, core.initial_state(5))[0])",
    "run(lambda: (core := hk.DeepRNN([hk.VanillaRNN(3), jnp.tanh]))(text[0], core.initial_state(5))[0])",
    "made(both)['two_way_mlp/~/linear']['w']",
    "made(both)['two_way_mlp_4/~/linear']['w']",
    "made(both)['two_way_mlp/~encode/linear']['w']",
    "made(both)['two_way_mlp/sequential/linear']['w']",
    "made(both)['two_way_mlp_3']['gain']",
    "made(lambda: hk.Conv2D(6, 3, feature_group_count=2)(picture))['conv2_d']['w']",
    "made(lambda: hk.Conv2DTranspose(6, 3)(picture))['conv2_d_transpose']['w']",
    "made(lambda: hk.BatchNorm(True, True, 0.9)(text, True))['batch_norm']['scale']",
    "made(lambda: (core := hk.LSTM(3))(text[0], core.initial_state(5)))['lstm/linear']['w']",
    "made(lambda: hk.MultiHeadAttention(2, 4, w_init=zeros)(text, text, text))"
    "['multi_head_attention/linear']['w']",
    "dist.Normal(text, 1.0).sample(key, (3,))",
    "dist.Normal().expand([4, 6]).to_event(1).log_prob(jnp.ones((7, 1, 6)))",
    "dist.Categorical(logits=text).sample(key)",
    "dist.MultivariateNormal(text, jnp.eye(6)).log_prob(text[0])",
    "in_plates(dist.Normal(jnp.ones(4)).to_event())",
    "in_plates(dist.Normal(jnp.ones((4, 1, 3))))",
    "in_plates(dist.Normal(), sample_shape=(3,))",
]
REJECTED = [
    "run(lambda: hk.Conv2D(5, 3)(words * 1.0))",
    "run(lambda: hk.Embed(7, 3)(text))",
    "run(lambda: hk.LSTM(3)(text, hk.LSTM(3).initial_state(2)))",
    "run(lambda: hk.GRU(3)(text[0], jnp.ones((5, 4))))",
    "run(lambda: hk.MultiHeadAttention(2, 4, w_init=zeros)(text, text, text, jnp.ones((2, 5, 5))))",
    "run(lambda: hk.MultiHeadAttention(2, 4)(text, text, text))",
    "run(lambda: hk.Reshape((7, -1))(text))",
    "run(lambda: (layer := hk.Linear(3))(layer(text)))",
    "run(lambda: hk.nets.MLP([3, 7])(text, 0.5))",
    "run(lambda: hk.BatchNorm(True, True, 0.9)(text))",
    "run(lambda: hk.vmap(jnp.sin)(text))",
    "run(lambda: hk.while_loop(lambda x: x < 1, lambda x: x + 1, 0))",
    "run(lambda: hk.get_state('count'))",
    "run(lambda: [hk.Linear(1, name='a_1'), hk.Linear(1, name='a_1')])",
    "run(jax.jit(lambda: 1))",
    "dist.Normal(text, picture)",
    "dist.Normal().to_event(1)",
    "dist.Normal().sample(key, 3)",
    "dist.Normal(text).expand([4])",
    "dist.Bernoulli()",
    "dist.MultivariateNormal(text, jnp.eye(5))",
    "dist.Categorical(logits=text).log_prob(words * 1.0)",
    "in_plates(text)",
]


def on_the_libraries(expression):
    names = {}
    exec(PRELUDE + expression, names)
    return jax.eval_shape(names["result"])


def only_finding(expression, use, folder):
    result = check_source(f"{PRELUDE}{expression}\n{use}\n", folder / "program.py")
    assert result.failures == ()
    (finding,) = result.findings
    return finding


@pytest.mark.parametrize("expression", FITTING)
def test_the_shape_is_the_real_one(expression, tmp_path):
    real = on_the_libraries(expression)
    # The finding for a product that cannot work spells out its operands.
    finding = only_finding(expression, "result() @ jnp.ones(97)", tmp_path)
    assert f"{list(real.shape)}`" in finding.message


@pytest.mark.parametrize("expression", REJECTED)
def test_a_call_is_rejected_as_the_library_rejects_it(expression, tmp_path):
    finding = only_finding(expression, "result()", tmp_path)
    with pytest.raises(Exception) as raised:
        on_the_libraries(expression)
    assert raised.type.__name__ in finding.raises
