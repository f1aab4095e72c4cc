// fleetprof._native: the C interface for Python. Through ctypes, a slice would cost several microseconds.
#define Py_LIMITED_API 0x03090000
#include <Python.h>
#include <fleetprof/sdk_c.h>

#include <array>
#include <vector>

namespace {

struct SliceObject {
  PyObject head;
  fleetprof_sdk_slice slice;
  int64_t value;
  // 0 outside `with`.
  int64_t start;
};

// Python's function that wraps another in a slice.
PyObject* decorate = nullptr;
PyObject* slice_type = nullptr;

SliceObject& SliceOf(PyObject* self) { return *reinterpret_cast<SliceObject*>(self); }

PyObject* NewSlice(fleetprof_sdk_slice slice, int64_t value) {
  PyObject* const self = PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(slice_type), 0);
  if (self == nullptr) return nullptr;
  SliceOf(self).slice = slice;
  SliceOf(self).value = value;
  return self;
}

PyObject* Enter(PyObject* self, PyObject* /*nothing*/) {
  if (SliceOf(self).start != 0)
    return PyErr_Format(PyExc_RuntimeError, "this slice is open already; call fleetprof.slice() for each use");
  SliceOf(self).start = fleetprof_sdk_now();
  Py_INCREF(self);
  return self;
}

PyObject* Exit(PyObject* self, PyObject* /*exception*/) {
  SliceObject& open = SliceOf(self);
  if (open.start != 0) fleetprof_sdk_record(open.slice, open.start, fleetprof_sdk_now(), open.value);
  open.start = 0;
  Py_RETURN_NONE;
}

PyObject* Again(PyObject* self, PyObject* /*nothing*/) { return NewSlice(SliceOf(self).slice, SliceOf(self).value); }

PyObject* Decorate(PyObject* self, PyObject* arguments, PyObject* /*keywords*/) {
  PyObject* function = nullptr;
  if (PyArg_ParseTuple(arguments, "O:slice", &function) == 0) return nullptr;
  return PyObject_CallFunctionObjArgs(decorate, self, function, nullptr);
}

// A file's name may have what UTF-8 cannot hold, and that is no reason to fail.
class Utf8 {
 public:
  explicit Utf8(PyObject* text) : bytes_(PyUnicode_AsEncodedString(text, nullptr, "replace")) { PyErr_Clear(); }
  ~Utf8() { Py_DecRef(bytes_); }
  Utf8(const Utf8&) = delete;
  Utf8& operator=(const Utf8&) = delete;

  const char* get() const { return bytes_ == nullptr ? "" : PyBytes_AsString(bytes_); }

 private:
  PyObject* const bytes_;
};

PyObject* MakeSlice(PyObject* /*module*/, PyObject* arguments) {
  PyObject* name = nullptr;
  int64_t value = 0;
  if (PyArg_ParseTuple(arguments, "U|L:slice", &name, &value) == 0) return nullptr;
  return NewSlice(fleetprof_sdk_find_slice(Utf8(name).get()), value);
}

PyObject* SetDecorator(PyObject* /*module*/, PyObject* function) {
  Py_INCREF(function);
  decorate = function;
  Py_RETURN_NONE;
}

PyObject* Record(PyObject* /*module*/, PyObject* arguments) {
  PyObject* name = nullptr;
  std::array<int64_t, 3> numbers{};
  auto& [start, end, value] = numbers;
  if (PyArg_ParseTuple(arguments, "ULL|L:record", &name, &start, &end, &value) == 0) return nullptr;
  fleetprof_sdk_record(fleetprof_sdk_find_slice(Utf8(name).get()), start, end, value);
  Py_RETURN_NONE;
}

PyObject* FindCounter(PyObject* /*module*/, PyObject* arguments) {
  PyObject* name = nullptr;
  const char* unit = nullptr;
  return PyArg_ParseTuple(arguments, "Us:Counter", &name, &unit) == 0
             ? nullptr
             : PyLong_FromLong(fleetprof_sdk_find_counter(Utf8(name).get(), unit).opaque);
}

PyObject* SetCounter(PyObject* /*module*/, PyObject* arguments) {
  fleetprof_sdk_counter counter{};
  double value = 0;
  if (PyArg_ParseTuple(arguments, "id:set", &counter.opaque, &value) == 0) return nullptr;
  fleetprof_sdk_set(counter, value);
  Py_RETURN_NONE;
}

// Lets other threads run meanwhile, and gives the code and the reason.
template <typename Call>
PyObject* Outcome(Call call) {
  PyThreadState* const state = PyEval_SaveThread();
  const fleetprof_sdk_code code = call();
  PyEval_RestoreThread(state);
  return Py_BuildValue("iy", code, fleetprof_sdk_error());
}

// Of a tuple of bytes, which holds them meanwhile.
PyObject* Start(PyObject* /*module*/, PyObject* arguments) {
  std::vector<const char*> options(PyTuple_Size(arguments) + 1);
  for (Py_ssize_t i = 0; i < PyTuple_Size(arguments); ++i) {
    if (PyArg_Parse(PyTuple_GetItem(arguments, i), "y", &options[i]) == 0) return nullptr;
  }
  return Outcome([&] { return fleetprof_sdk_start(options.data()); });
}

PyObject* ReportStack(PyObject* /*module*/, PyObject* arguments) {
  const char* type = nullptr;
  const char* unit = nullptr;
  PyObject* listed = nullptr;
  int64_t value = 0;
  if (PyArg_ParseTuple(arguments, "ssO!L", &type, &unit, &PyTuple_Type, &listed, &value) == 0) return nullptr;
  std::vector<fleetprof_sdk_frame> frames(PyTuple_Size(listed));
  for (Py_ssize_t i = 0; fleetprof_sdk_frame & frame : frames) {
    if (PyArg_ParseTuple(PyTuple_GetItem(listed, i++), "yyi", &frame.function, &frame.file, &frame.line) == 0)
      return nullptr;
  }
  return Outcome([&] { return fleetprof_sdk_report_stack(type, unit, frames.data(), frames.size(), value); });
}

auto slice_methods = std::to_array<PyMethodDef>({{"__enter__", Enter, METH_NOARGS},
                                                 {"__exit__", Exit, METH_VARARGS},
                                                 {"again", Again, METH_NOARGS, "Another slice of this name and value."},
                                                 {}});
auto slice_slots = std::to_array<PyType_Slot>(
    {{Py_tp_methods, slice_methods.data()}, {Py_tp_call, reinterpret_cast<void*>(Decorate)}, {}});
PyType_Spec slice_spec = {"fleetprof.Slice", sizeof(SliceObject), 0, Py_TPFLAGS_DEFAULT, slice_slots.data()};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): the lambdas are not called here.
constinit auto functions = std::to_array<PyMethodDef>({
    {"slice", MakeSlice, METH_VARARGS, "slice(name, value=0, /)\n--\n\nA context manager, and a decorator."},
    {"record", Record, METH_VARARGS, "record(name, start, end, value=0, /)\n--\n\nA slice between two times of now()."},
    {"now", [](PyObject* /*module*/, PyObject* /*nothing*/) { return PyLong_FromLongLong(fleetprof_sdk_now()); },
     METH_NOARGS},
    {"dropped",
     [](PyObject* /*module*/, PyObject* /*nothing*/) { return PyLong_FromUnsignedLongLong(fleetprof_sdk_dropped()); },
     METH_NOARGS},
    {"flush", [](PyObject* /*module*/, PyObject* /*nothing*/) { return Outcome(fleetprof_sdk_flush); }, METH_NOARGS},
    {"stop", [](PyObject* /*module*/, PyObject* /*nothing*/) { return Outcome(fleetprof_sdk_stop); }, METH_NOARGS},
    {"start", Start, METH_VARARGS},
    {"find_counter", FindCounter, METH_VARARGS},
    {"set_counter", SetCounter, METH_VARARGS},
    {"report_stack", ReportStack, METH_VARARGS},
    {"set_decorator", SetDecorator, METH_O},
    {},
});
PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fleetprof._native", nullptr, -1, functions.data()};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier)
PyMODINIT_FUNC PyInit__native() {
  slice_type = PyType_FromSpec(&slice_spec);
  PyObject* const module = slice_type == nullptr ? nullptr : PyModule_Create(&definition);
  Py_XINCREF(slice_type);
  return module == nullptr || PyModule_AddObject(module, "Slice", slice_type) != 0 ? nullptr : module;
}
