#pragma once

#include "binding/conversions.hpp"
#include "table/file_set.hpp"
#include "table/pinned_version.hpp"

namespace sf {

/// A FileSet, with Python's indexes and Python's bytes.
class FileRows {
 public:
  FileRows(const std::shared_ptr<PinnedVersion>& version, TableSpec spec)
      : files_{[version]() -> const Reader& { return version->reader(); }, std::move(spec)} {}

  FileSet& files() { return files_; }
  /// Builds it if need be.
  const FileTable& table();

  py::object path(py::handle index);

  py::object read_file(py::handle index);
  py::list read_files(py::handle indexes);
  py::list read_samples(py::handle indexes);

  py::object read_row(size_t row);
  py::list read_rows(std::vector<FileSet::Read>& reads);

 private:
  py::object field_name(const FileTable& table, size_t row);

  FileSet files_;
  std::vector<py::object> field_names_;
};

}  // namespace sf
