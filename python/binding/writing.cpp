#include "base/per_process.hpp"
#include "base/quoting.hpp"
#include "binding/conversions.hpp"
#include "pack/streamed_pack.hpp"

namespace sf {
namespace {

/// A StreamedPack that belongs to the process that made it, and whose waits can be interrupted.
class PackWriter {
 public:
  PackWriter(py::handle bundle, py::handle data, std::string tag, std::string message, bool force,
             const std::string& shared, std::optional<double> wait) {
    if (!shared.empty() && shared != "group" && shared != "all")
      throw UsageError{"shared is \"group\" or \"all\""};
    const StoreAddress address{.bundle = location_string(bundle),
                               .data = location_string(data),
                               .patience = {wait.value_or(wait_forever)},
                               .sharing = shared.empty()    ? Sharing::nobody
                                          : shared == "all" ? Sharing::all
                                                            : Sharing::group,
                               .message = std::move(message)};
    const PackRequest request{.tag = std::move(tag), .force = force};
    without_gil([&] {
      pack_.get([&] {
        return std::make_unique<std::shared_ptr<StreamedPack>>(
            std::make_shared<StreamedPack>(address, request));
      });
    });
  }

  void write(py::handle path, py::handle data, uint32_t mode,
             std::optional<std::pair<int64_t, uint32_t>> mtime) {
    py::object owner;
    const std::string_view name = path_bytes(path, owner);
    Py_buffer view{};
    if (PyObject_GetBuffer(data.ptr(), &view, PyBUF_SIMPLE) != 0) throw py::error_already_set{};
    const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> released{&view, PyBuffer_Release};
    const std::shared_ptr<StreamedPack> pack = own_pack();
    try {
      if (pack->add(name, {static_cast<const char*>(view.buf), static_cast<size_t>(view.len)}, mode,
                    mtime ? std::optional{Timestamp{mtime->first, mtime->second}} : std::nullopt))
        return;
    } catch (const PathError& error) {
      throw PathError{c_quote(name), ": ", error.what()};
    }
    wait_for(*pack, &StreamedPack::wait_for_room);
  }

  uint64_t finish() {
    const std::shared_ptr<StreamedPack> pack = own_pack();
    wait_for(*pack, &StreamedPack::finish);
    return pack->txn().value;
  }

  void abandon() {
    std::shared_ptr<StreamedPack> pack = pack_.find() != nullptr ? std::move(*pack_.find()) : nullptr;
    without_gil([&] { pack.reset(); });
  }

 private:
  std::shared_ptr<StreamedPack> own_pack() const {
    if (pack_.find() == nullptr)
      throw UsageError{"a writer belongs to the process that made it; make one in each"};
    if (!*pack_.find()) throw UsageError{"the writer is closed"};
    return *pack_.find();
  }

  static void wait_for(StreamedPack& pack, bool (StreamedPack::*step)(std::chrono::milliseconds)) {
    for (bool is_done = false;;) {
      without_gil([&] { is_done = (pack.*step)(std::chrono::milliseconds{50}); });
      if (is_done) return;
      if (PyErr_CheckSignals() != 0) throw py::error_already_set{};
    }
  }

  /// Shared, since one thread may close the writer while another waits in it.
  PerProcess<std::shared_ptr<StreamedPack>> pack_;
};

}  // namespace

void define_writing(py::module_& module) {
  local_class<PackWriter>(module, "Writer")
      .def(py::init<py::handle, py::handle, std::string, std::string, bool, const std::string&,
                    std::optional<double>>())
      .def("write", &PackWriter::write)
      .def("finish", &PackWriter::finish)
      .def("abandon", &PackWriter::abandon);
}

}  // namespace sf
