#include "binding/conversions.hpp"

#include <unistd.h>

#include "base/error.hpp"

namespace sf {
namespace {

PyObject* damage_error;
PyObject* expired_error;

py::object owned(PyObject* made) {
  if (made == nullptr) throw py::error_already_set{};
  return py::reinterpret_steal<py::object>(made);
}

void raise_as(PyObject* type, const std::exception& error) {
  PyErr_SetObject(type, decoded(error.what()).ptr());
}

void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const DamageError& error) {
    raise_as(damage_error, error);
  } catch (const ExpiredError& error) {
    raise_as(expired_error, error);
  } catch (const IoError& error) {
    // OSError picks its subclass by the number.
    PyErr_SetObject(PyExc_OSError, py::make_tuple(error.code, decoded(error.what())).ptr());
  } catch (const BusyError& error) {
    raise_as(PyExc_TimeoutError, error);
  } catch (const UsageError& error) {
    raise_as(PyExc_ValueError, error);
  } catch (const PathError& error) {
    raise_as(PyExc_ValueError, error);
  } catch (const Error& error) {
    raise_as(PyExc_OSError, error);
  }
}

}  // namespace

void define_errors(py::module_& module) {
  damage_error = PyErr_NewExceptionWithDoc("sftools.DamageError", "Stored bytes are damaged or missing.",
                                           PyExc_OSError, nullptr);
  expired_error = PyErr_NewExceptionWithDoc("sftools.ExpiredError", "The version is no longer kept.",
                                            PyExc_OSError, nullptr);
  module.attr("DamageError") = py::handle{damage_error};
  module.attr("ExpiredError") = py::handle{expired_error};
  py::register_local_exception_translator(translate);
}

void raise_current_exception() noexcept {
  try {
    translate(std::current_exception());
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const py::builtin_exception& error) {
    error.set_error();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

void take_gil_back(PyThreadState* state) {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // Python ends the thread by unwinding it, which would release objects without the GIL.
    for (;;) ::pause();
  }
}

std::string_view path_bytes(py::handle path, py::object& owner) {
  PyObject* text = path.ptr();
  if (PyUnicode_Check(text) && PyUnicode_IS_COMPACT_ASCII(text)) {
    owner = py::reinterpret_borrow<py::object>(path);
    return {static_cast<const char*>(PyUnicode_DATA(text)), static_cast<size_t>(PyUnicode_GET_LENGTH(text))};
  }
  owner = owned(PyOS_FSPath(text));
  if (PyUnicode_Check(owner.ptr())) owner = owned(PyUnicode_EncodeFSDefault(owner.ptr()));
  return {PyBytes_AS_STRING(owner.ptr()), static_cast<size_t>(PyBytes_GET_SIZE(owner.ptr()))};
}

std::string location_string(py::handle path) {
  std::string location = path_string(path);
  if (location.contains('\0')) throw py::value_error{"embedded null byte"};
  return location;
}

py::object decoded(std::string_view bytes) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size goes with it.
  return owned(PyUnicode_DecodeFSDefaultAndSize(bytes.data(), std::ssize(bytes)));
}

py::object new_bytes(uint64_t size, char*& into) {
  py::object bytes = owned(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size)));
  into = PyBytes_AS_STRING(bytes.ptr());
  return bytes;
}

}  // namespace sf
