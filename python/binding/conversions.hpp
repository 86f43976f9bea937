#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace sf {

namespace py = pybind11;

/// Adds DamageError and ExpiredError, and has libcore's errors raised as what Python programs expect.
void define_errors(py::module_& module);
/// Raises the exception that is being handled, for a function that pybind11 does not call.
void raise_current_exception() noexcept;
void define_reading(py::module_& module);
void define_writing(py::module_& module);

/// A str, bytes or os.PathLike, as os.fsencode gives it. `owner` keeps the bytes.
std::string_view path_bytes(py::handle path, py::object& owner);
inline std::string path_string(py::handle path) {
  py::object owner;
  return std::string{path_bytes(path, owner)};
}
/// As os.fsdecode does.
py::object decoded(std::string_view bytes);

/// The same for a path on the disk or a URL, which a NUL would cut short.
std::string location_string(py::handle path);

/// The items of any iterable. A py::iterable would drop an error of its check, a Ctrl-C too.
inline py::tuple items_of(py::handle iterable) {
  return py::tuple{py::reinterpret_borrow<py::object>(iterable)};
}

/// A class that refuses to be pickled. With pickle's oldest protocols, pybind11 would end the process.
template <class Class>
py::class_<Class> local_class(py::module_& module, const char* name) {
  return py::class_<Class>{module, name}.def(
      "__reduce__", [name](const Class&) { throw py::type_error{std::string{name} + " cannot be pickled"}; });
}

/// Bytes whose content is still to be filled in at `into`.
py::object new_bytes(uint64_t size, char*& into);

/// In a daemon thread that Python has outlived, this never returns.
void take_gil_back(PyThreadState* state);

/// Runs `step`, which must not touch a Python object, while other threads go on.
template <class Step>
void without_gil(const Step& step) {
  PyThreadState* state = PyEval_SaveThread();
  std::exception_ptr error;
  try {
    step();
  } catch (...) {
    error = std::current_exception();
  }
  take_gil_back(state);
  if (error) std::rethrow_exception(error);
}

}  // namespace sf
