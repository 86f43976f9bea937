#include <sys/mman.h>

#include "base/per_process.hpp"
#include "base/sizes.hpp"
#include "binding/conversions.hpp"
#include "pages/committed_pages.hpp"

PYBIND11_MODULE(_core, module) {
  // Forks are counted from here on.
  sf::fork_depth();
  // Python has a SQLite of its own.
  sf::CommittedPages::spare_other_sqlite();
  module.attr("version") = SFTOOLS_VERSION;
  module.def("parse_size", [](std::string_view text) { return sf::parse_size(text); });
  sf::define_errors(module);
  sf::define_reading(module);
  sf::define_writing(module);
  // conda's Python is built without os.memfd_create.
  module.def("file_in_memory", [] {
    const int descriptor = ::memfd_create("sftools-batch", MFD_CLOEXEC);
    if (descriptor < 0) throw sf::IoError{"create", "a file in memory", errno};
    return descriptor;
  });
}
