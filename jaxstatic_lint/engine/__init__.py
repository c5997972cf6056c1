"""The abstract interpreter. It knows Python, and nothing of JAX. Other layers import only these names."""

from jaxstatic_lint.engine.interpret import classes, names, operators, records
from jaxstatic_lint.engine.interpret.attributes import get_attribute
from jaxstatic_lint.engine.interpret.classes import is_abstract
from jaxstatic_lint.engine.interpret.evaluation import run_block
from jaxstatic_lint.engine.interpret.frames import Loop
from jaxstatic_lint.engine.interpret.library import HANDLERS, models, under, words
from jaxstatic_lint.engine.interpret.machine import STEP_BUDGET, Interpreter
from jaxstatic_lint.engine.interpret.modules import Module, Modules, Uses
from jaxstatic_lint.engine.interpret.records import flag
from jaxstatic_lint.engine.interpret.subscripts import content_of, get_item
from jaxstatic_lint.engine.runner import Runner
from jaxstatic_lint.engine.stdlib.expectations import call_unknown_method, expect_failure, is_expectation
from jaxstatic_lint.engine.stdlib.logs import is_logging_call
from jaxstatic_lint.engine.stdlib.standard_library import namespace, transparent_decorator
from jaxstatic_lint.engine.values import formulas, integers
from jaxstatic_lint.engine.values.arguments import Args, AssumedCall, Parameter, Signature, Slot
from jaxstatic_lint.engine.values.base import (
    BOTH_WAYS,
    CONST_FALSE,
    CONST_TRUE,
    COUNTER,
    DISJOINT_TYPES,
    ELEMENT_COUNT,
    FALSE,
    NONE,
    NUMBER_KINDS,
    RANK,
    SCALED_COUNTER,
    SIZE,
    SOME_FLOAT,
    SOME_INT,
    TRUE,
    UNDECIDED,
    UNKNOWN,
    Const,
    Slice,
    Static,
    Truth,
    Union,
    Unknown,
    Value,
    from_truth,
    kind_of,
    python_type,
    static,
    truth_of,
)
from jaxstatic_lint.engine.values.containers import Dict, Entries, Many, Seq, constants
from jaxstatic_lint.engine.values.heap import Cells, Heap, Mutable, OnEveryPath
from jaxstatic_lint.engine.values.integers import Origin
from jaxstatic_lint.engine.values.objects import (
    BoundMethod,
    CallableValue,
    Class,
    Descriptor,
    EnumMember,
    External,
    Field,
    FieldSpec,
    Function,
    Instance,
    ModuleRef,
    Native,
    Partial,
    Record,
    Scope,
    receiver_of,
)
from jaxstatic_lint.engine.values.paths import (
    EXCEPTION_BASES,
    TOP_LEVEL,
    Alternative,
    EntryPoint,
    Event,
    Gap,
    Raised,
    Site,
    catches,
)

__all__ = ['BOTH_WAYS', 'CONST_FALSE', 'CONST_TRUE', 'COUNTER', 'DISJOINT_TYPES', 'ELEMENT_COUNT', 'EXCEPTION_BASES', 'FALSE', 'HANDLERS', 'NONE', 'NUMBER_KINDS', 'RANK', 'SCALED_COUNTER', 'SIZE', 'SOME_FLOAT', 'SOME_INT', 'STEP_BUDGET', 'TOP_LEVEL', 'TRUE', 'UNDECIDED', 'UNKNOWN', 'Alternative', 'Args', 'AssumedCall', 'BoundMethod', 'CallableValue', 'Cells', 'Class', 'Const', 'Descriptor', 'Dict', 'Entries', 'EntryPoint', 'EnumMember', 'Event', 'External', 'Field', 'FieldSpec', 'Function', 'Gap', 'Heap', 'Instance', 'Interpreter', 'Loop', 'Many', 'Module', 'ModuleRef', 'Modules', 'Mutable', 'Native', 'OnEveryPath', 'Origin', 'Parameter', 'Partial', 'Raised', 'Record', 'Runner', 'Scope', 'Seq', 'Signature', 'Site', 'Slice', 'Slot', 'Static', 'Truth', 'Union', 'Unknown', 'Uses', 'Value', 'call_unknown_method', 'catches', 'classes', 'constants', 'content_of', 'expect_failure', 'flag', 'formulas', 'from_truth', 'get_attribute', 'get_item', 'integers', 'is_abstract', 'is_expectation', 'is_logging_call', 'kind_of', 'models', 'names', 'namespace', 'operators', 'python_type', 'receiver_of', 'records', 'run_block', 'static', 'transparent_decorator', 'truth_of', 'under', 'words']
