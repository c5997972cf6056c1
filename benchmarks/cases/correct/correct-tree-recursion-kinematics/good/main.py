import jax
import jax.numpy as jnp

SKELETON = {"hip": ["spine", "knee"], "spine": ["head", "elbow"], "knee": [], "head": [], "elbow": []}


def place(joint, origin, heading, angles, positions):
    heading = heading + angles[joint]
    positions[joint] = origin + jnp.array([jnp.cos(heading), jnp.sin(heading)])
    for child in SKELETON[joint]:
        place(child, positions[joint], heading, angles, positions)
    return positions


def penalty(node):
    if isinstance(node, dict):
        return sum(penalty(v) for k, v in node.items() if not k.startswith("hip"))
    return node**2


@jax.jit
def reach_error(pose, target):
    positions = place("hip", jnp.zeros(2), 0.0, pose["angles"], {})
    if "elbow" in positions and pose["angles"]:
        target = target - positions["elbow"]
    return jnp.sum(target**2) + 0.01 * penalty(pose)


pose = {"angles": {name: 0.1 for name in SKELETON}}
print(jax.grad(reach_error)(pose, jnp.ones(2)))
