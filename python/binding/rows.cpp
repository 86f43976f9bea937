#include "binding/rows.hpp"

#include "base/prefetch.hpp"

namespace sf {
namespace {

size_t position_of(py::handle index, size_t count) {
  Py_ssize_t position = PyNumber_AsSsize_t(index.ptr(), PyExc_IndexError);
  if (position == -1 && PyErr_Occurred() != nullptr) throw py::error_already_set{};
  if (position < 0) position += static_cast<Py_ssize_t>(count);
  if (position < 0 || static_cast<size_t>(position) >= count) throw py::index_error{"index out of range"};
  return position;
}

}  // namespace

const FileTable& FileRows::table() {
  if (files_.table_at_hand() == nullptr) without_gil([&] { files_.table(); });
  return *files_.table_at_hand();
}

py::object FileRows::path(py::handle index) {
  const FileTable& files = table();
  py::object path = decoded(files.path(position_of(index, files.size())));
  files.check_reads();
  return path;
}

py::object FileRows::read_row(size_t row) {
  FileSet::Read read{row, table().row(row).size};
  table().chunks().prefetch(table().row(row).place);
  py::object content = new_bytes(read.size, read.into);
  without_gil([&] { files_.read({&read, 1}); });
  return content;
}

py::list FileRows::read_rows(std::vector<FileSet::Read>& reads) {
  const FileTable& files = table();
  for (const FileSet::Read& read : reads) prefetch_line(&files.row(read.row));
  py::list contents{reads.size()};
  for (size_t at = 0; at < reads.size(); ++at) {
    reads[at].size = files.row(reads[at].row).size;
    PyList_SET_ITEM(contents.ptr(), at, new_bytes(reads[at].size, reads[at].into).release().ptr());
  }
  // The list is complete, though its bytes are not, so another thread's garbage collection may look at it.
  without_gil([&] { files_.read(reads); });
  return contents;
}

py::object FileRows::read_file(py::handle index) {
  return read_row(position_of(index, table().size()));
}

py::list FileRows::read_files(py::handle indexes) {
  const size_t count = table().size();
  std::vector<FileSet::Read> reads;
  const py::tuple wanted = items_of(indexes);
  reads.reserve(wanted.size());
  for (const py::handle index : wanted) reads.push_back({position_of(index, count)});
  return read_rows(reads);
}

py::object FileRows::field_name(const FileTable& table, size_t row) {
  constexpr size_t most_remembered = 256;
  const uint32_t number = table.field_number(row);
  if (number >= most_remembered) return decoded(table.field(number));
  field_names_.resize(most_remembered);
  if (!field_names_[number]) field_names_[number] = decoded(table.field(number));
  return field_names_[number];
}

py::list FileRows::read_samples(py::handle indexes) {
  const FileTable& files = table();
  std::vector<size_t> samples;
  for (const py::handle index : items_of(indexes))
    samples.push_back(position_of(index, files.sample_count()));
  std::vector<FileSet::Read> reads;
  std::vector<size_t> ends;
  for (const size_t sample : samples) {
    for (size_t row = files.first_row(sample); row < files.first_row(sample + 1); ++row)
      reads.push_back({row});
    ends.push_back(reads.size());
  }
  const py::list contents = read_rows(reads);
  const py::str key_field{"__key__"};
  py::list found;
  for (size_t at = 0, next = 0; at < samples.size(); ++at) {
    py::dict sample;
    sample[key_field] = decoded(files.sample_key(samples[at]));
    for (; next < ends[at]; ++next) sample[field_name(files, reads[next].row)] = contents[next];
    found.append(std::move(sample));
  }
  files.check_reads();
  return found;
}

}  // namespace sf
