"""A stand-in for a GPU, on any build of torch. It is no GPU: it says nothing of speed, streams or CUDA's kernels.

Its tensors wrap CPU tensors. It refuses an operation that mixes devices, counts kernels and reads to the host, and
records a CUDA graph as a tape that is played again on the same storage, so that a value frozen at capture shows as a
wrong result. Within `plugged_in()`, or with the fixture `gpu`, the settings `device=cuda` and `device=auto` choose it.
"""

import contextlib
import functools
import threading
from dataclasses import dataclass
from types import SimpleNamespace
from unittest import mock

import torch
from torch.optim import optimizer
from torch.utils import _foreach_utils, backend_registration

from ngu.config import device as choice

NAME, MODEL = "standin", "Stand-in"
aten, CPU, AnyGenerator = torch.ops.aten, torch.device("cpu"), torch.Generator
COPIES = (aten._to_copy.default, aten.copy_.default)
INDEXING = (aten.index.Tensor, aten.index_put_.default, aten.index_put.default, aten._index_put_impl_.default)


@dataclass
class Gpu:
    """What has happened on the device. A graph's replay counts as no kernel."""

    kernels: int = 0
    reads: int = 0  # each would make the host wait for a GPU
    replays: int = 0
    largest: float = float("inf")  # bytes; a larger result runs out of memory

    @property
    def device(self):
        return torch.device(NAME, 0)


_gpu, _thread = [], threading.local()  # the one that is plugged in; and the graph that this thread is recording


class OnDevice(torch.Tensor):
    is_cuda = True
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        with torch.inference_mode(inner.is_inference()):
            self = torch.Tensor._make_wrapper_subclass(
                cls, inner.shape, inner.stride(), inner.storage_offset(), dtype=inner.dtype, device=f"{NAME}:0"
            )
        self.inner = inner
        return self

    def __repr__(self):
        return f"OnDevice({self.inner})"

    def __deepcopy__(self, memo):
        twin = memo[id(self)] = self.detach().clone().requires_grad_(self.requires_grad)
        twin.__dict__ |= {name: value for name, value in vars(self).items() if name != "inner"}
        return twin

    @property
    def data(self):
        return self.detach()

    @data.setter
    def data(self, other):
        torch.Tensor.data.__set__(self, other)
        self.inner = other.inner

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return _dispatch(func, args, kwargs or {})


class Generator(AnyGenerator):
    on_device = {}  # by address, since an operation is handed another object for the same generator

    def __new__(cls, device="cpu"):
        self = super().__new__(cls)
        if torch.device(device).type == NAME:
            cls.on_device[self._cdata] = self
        return self

    def __init__(self, device="cpu"):
        pass


def _each(function, value):
    kind = type(value)
    if kind is list or kind is tuple:
        return kind([_each(function, item) for item in value])
    return {key: _each(function, item) for key, item in value.items()} if kind is dict else function(value)


def _leaves(value):
    found = []
    _each(found.append, value)
    return found


def _unwrap(value):
    return value.inner if isinstance(value, OnDevice) else CPU if isinstance(value, torch.device) else value


@functools.cache
def _facts(func):
    """Whether it is made of other operations, whether it only changes a view, and the arguments that it writes."""
    composite = torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), "CompositeImplicitAutograd")
    written = [(i, a.name) for i, a in enumerate(func._schema.arguments) if a.alias_info and a.alias_info.is_write]
    return composite, func.is_view or torch.Tag.inplace_view in func.tags, written


def _crossing(func, args, kwargs, leaves):
    """How an operation passes between the host and the device, if it does. Raises if CUDA would refuse it."""
    hosted = [leaf for leaf in leaves if type(leaf) in (torch.Tensor, torch.nn.Parameter)]
    if func in COPIES:
        target = args[0].device if func is aten.copy_.default else kwargs.get("device", args[0].device)
        return "read" if target.type == "cpu" else "upload" if hosted else None
    if func in INDEXING and isinstance(args[0], OnDevice):
        indices = [index for index in args[1] if index is not None]
        scalar = len(args) > 2 and not isinstance(args[2], OnDevice) and not args[2].ndim
        if len(args) == 2 or scalar or isinstance(args[2], OnDevice):
            masks = any(index.dtype == torch.bool for index in indices)
            return "read" if masks and not (scalar and len(indices) == 1) else "upload" if hosted else None
    foreign = any(isinstance(leaf, AnyGenerator) and leaf._cdata not in Generator.on_device for leaf in leaves)
    if foreign or any(tensor.ndim for tensor in hosted) or (_facts(func)[2] and hosted and hosted[0] is args[0]):
        raise RuntimeError(f"Expected all tensors to be on the same device, but {func} found {NAME}:0 and cpu")
    return "read" if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(func.tags) else None


def _dispatch(func, args, kwargs):
    composite, viewing, places = _facts(func)
    if composite:  # they arrive whole in inference mode
        return func._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
    leaves, graph, gpu = _leaves((args, kwargs)), getattr(_thread, "graph", None), _gpu[-1] if _gpu else Gpu()
    crossing = None if viewing else _crossing(func, args, kwargs, leaves)
    if graph and crossing:
        raise RuntimeError(f"operation not permitted when stream is capturing: {func} is a {crossing}")
    gpu.reads += crossing == "read"
    gpu.kernels += not (viewing or graph)
    written = _leaves([args[i] if i < len(args) else kwargs.get(name) for i, name in places])
    written = [tensor for tensor in written if isinstance(tensor, OnDevice)]
    if graph and not viewing:
        graph.remember(written, leaves)
    result = func(*_each(_unwrap, args), **_each(_unwrap, kwargs))
    if graph and not viewing:
        graph.append(func, args, kwargs, None if places else result)
    for tensor in written:
        if (tensor.shape, tensor.stride()) != (tensor.inner.shape, tensor.inner.stride()):
            tensor.data = OnDevice(tensor.inner)
    given = {id(_unwrap(leaf)): leaf for leaf in leaves} if places else {}

    def wrap(value):
        if not isinstance(value, torch.Tensor) or id(value) in given or kwargs.get("device") == CPU:
            return given.get(id(value), value)
        if not viewing and value.nbytes > gpu.largest:
            raise torch.OutOfMemoryError(f"CUDA out of memory. Tried to allocate {value.nbytes} bytes.")
        return OnDevice(value)

    return _each(wrap, result)


class Graph:
    """As on a GPU, recording leaves no trace: what the operations wrote meanwhile is put back."""

    def __init__(self):
        self._tape, self._before, self._generators = [], [], []

    def register_generator_state(self, generator):
        self._generators.append(generator)

    @contextlib.contextmanager
    def recording(self, **_):
        states, _thread.graph = [generator.get_state() for generator in self._generators], self
        try:
            yield
        finally:
            _thread.graph = None
            while self._before:
                torch.Tensor.copy_(*self._before.pop())
            for generator, state in zip(self._generators, states, strict=True):
                generator.set_state(state)

    def remember(self, written, arguments):
        if {each._cdata for each in arguments if isinstance(each, AnyGenerator)} - {g._cdata for g in self._generators}:
            raise RuntimeError("Attempt to increase offset for a CUDA generator not in capture mode.")
        self._before += [(tensor.inner.detach(), tensor.inner.clone()) for tensor in written if tensor.numel()]

    def append(self, func, args, kwargs, result):
        def fixed(value):  # a tensor on the device by its address, and all else by its value
            if isinstance(value, torch.Tensor):
                return value.inner.detach() if isinstance(value, OnDevice) else value.clone()
            return _unwrap(value)

        outputs = [leaf if leaf is None else leaf.detach() for leaf in _leaves(result)]
        self._tape.append((func, _each(fixed, args), _each(fixed, kwargs), outputs))

    @torch.no_grad()
    def replay(self):
        _gpu[-1].replays += 1
        for func, args, kwargs, outputs in self._tape:
            for place, value in zip(outputs, _leaves(func(*args, **kwargs)), strict=False):
                if place is not None:
                    place.copy_(value)


class _Backend(backend_registration._DummyBackendModule):
    def is_available(self):
        return bool(_gpu)

    def device_count(self):
        return 0  # whose random state torch would keep

    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


@functools.cache
def _register():
    """It cannot be undone, so the backend stays in the process, and says that it is unavailable."""
    backend_registration._setup_privateuseone_for_python_backend(NAME, _Backend())
    for types in (optimizer._foreach_supported_types, _foreach_utils._foreach_supported_types):
        types.append(OnDevice)

    def empty(size, dtype=None, memory_format=None, **_):
        return OnDevice(torch.empty(size, dtype=dtype, memory_format=memory_format))

    def empty_strided(size, stride, dtype=None, **_):
        return OnDevice(torch.empty_strided(size, stride, dtype=dtype))

    def copy_from(source, target, non_blocking=False):  # `torch.tensor(data, device=...)` passes the subclass by
        return _dispatch(aten.copy_.default, (target, source), {})

    library = torch.library.Library("aten", "IMPL", "PrivateUse1")
    for name, kernel in {"empty.memory_format": empty, "empty_strided": empty_strided, "_copy_from": copy_from}.items():
        library.impl(name, kernel)
    return library


@contextlib.contextmanager
def plugged_in():
    """Yields the device's counters. It has no bfloat16, and its streams are one."""
    _register()
    stream, empty = SimpleNamespace(wait_stream=lambda _: None, synchronize=lambda: None), torch.empty
    cuda = {
        "is_available": lambda: True,
        "get_device_name": lambda *_: MODEL,
        "get_device_capability": lambda *_: (9, 0),
        "get_arch_list": lambda: ["sm_90"],
        "get_device_properties": lambda *_: SimpleNamespace(total_memory=80e9),
        "max_memory_allocated": lambda *_: 0,
        "is_bf16_supported": lambda **_: False,
        "is_current_stream_capturing": lambda: getattr(_thread, "graph", None) is not None,
        "synchronize": lambda *_: None,
        "Stream": lambda *_, **__: stream,
        "current_stream": lambda *_: stream,
        "stream": contextlib.nullcontext,
        "StreamContext": contextlib.nullcontext,
        "CUDAGraph": Graph,
        "graph": Graph.recording,
    }
    with (
        mock.patch.multiple(torch.cuda, **cuda),
        mock.patch.multiple(torch, Generator=Generator, empty=lambda *a, pin_memory=False, **k: empty(*a, **k)),
        mock.patch.object(choice, "GPU", NAME),
        torch.autograd.set_multithreading_enabled(False),  # autograd counted its devices at the first backward pass
    ):
        _gpu.append(Gpu())
        try:
            yield _gpu[-1]
        finally:
            _gpu.pop()
