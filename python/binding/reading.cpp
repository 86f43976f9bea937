#include "binding/rows.hpp"
#include "tree/cursor.hpp"

namespace sf {
namespace {

/// A path as the store spells it; nothing if it could not be one.
std::optional<std::string> in_store(std::string_view given) {
  try {
    return EntryPath::parse(given).str();
  } catch (const PathError&) {
    return std::nullopt;
  }
}

[[noreturn]] void raise_key_error(py::handle path) {
  PyErr_SetObject(PyExc_KeyError, py::make_tuple(path).ptr());
  throw py::error_already_set{};
}

py::tuple status_tuple(const Entry& entry) {
  const Attributes& attributes = entry.attributes;
  return py::make_tuple(decoded(entry.path), attributes.mode, entry.id.value, attributes.uid, attributes.gid,
                        entry.size, entry.mtime.seconds, entry.mtime.nanoseconds);
}

/// One version, by path.
class Tree {
 public:
  explicit Tree(std::shared_ptr<PinnedVersion> version) : version_{std::move(version)}, all_{version_, {}} {}

  const std::shared_ptr<PinnedVersion>& version() const { return version_; }
  FileRows& all() { return all_; }

  py::object read(py::handle path) {
    const FileTable* table = all_.files().table_at_hand();
    if (table == nullptr) return read_many(py::make_tuple(path))[0];
    return all_.read_row(row_of(*table, path));
  }

  py::list read_many(py::handle given) {
    const py::tuple paths = items_of(given);
    const FileTable* table = all_.files().table_at_hand();
    if (table == nullptr)
      without_gil([&, count = paths.size()] { table = all_.files().table_if_worthwhile(count); });
    if (table == nullptr) return read_without_table(paths);
    std::vector<FileSet::Read> reads;
    reads.reserve(paths.size());
    for (const py::handle path : paths) reads.push_back({row_of(*table, path)});
    return all_.read_rows(reads);
  }

  bool has_file(py::handle path) {
    const std::optional<std::string> own = in_store(path_string(path));
    bool found = false;
    without_gil([&] {
      const FileTable* table = all_.files().table_if_worthwhile(1);
      found = own && (table != nullptr ? table->find(*own).has_value()
                                       : version_->reader().find(*own).value_or(Entry{}).is_file());
    });
    return found;
  }

  /// The empty path is the root.
  Entry entry(py::handle path) {
    const std::string given = path_string(path);
    std::optional<Entry> found;
    without_gil([&] {
      const std::optional<std::string> own = given.empty() ? "" : in_store(given);
      if (own) found = version_->reader().find(*own);
    });
    if (!found) throw IoError{"find", given, ENOENT};
    return std::move(*found);
  }

  py::list children(py::handle path) {
    const Entry directory = entry(path);
    if (!directory.is_directory()) throw IoError{"list", directory.path, ENOTDIR};
    EntryCursor cursor = EntryCursor::over_children(reader(), directory.path, Detail::all);
    py::list found;
    for (bool more = true; more;) {
      std::vector<Entry> page;
      without_gil([&] {
        for (; page.size() < 4096 && (more = cursor.peek() != nullptr); cursor.advance())
          page.push_back(std::move(*cursor.peek()));
      });
      for (const Entry& child : page) found.append(status_tuple(child));
    }
    return found;
  }

  py::object read_range(const Entry& file, uint64_t offset, uint64_t length) {
    Part part{
        .entry = file, .offset = offset, .length = std::min(length, file.size - std::min(offset, file.size))};
    char* into = nullptr;
    py::object content = new_bytes(part.length, into);
    part.bytes = {into, part.length};
    without_gil([&] { read_whole_files(version_->reader(), {&part, 1}); });
    return content;
  }

 private:
  const Reader& reader() {
    const Reader* own = nullptr;
    without_gil([&] { own = &version_->reader(); });
    return *own;
  }

  static size_t row_of(const FileTable& table, py::handle path) {
    py::object owner;
    const std::string_view given = path_bytes(path, owner);
    std::optional<size_t> row = table.find(given);
    if (const auto own = row ? std::nullopt : in_store(given)) row = table.find(*own);
    if (!row) raise_key_error(path);
    return *row;
  }

  py::list read_without_table(const py::tuple& paths) {
    std::vector<std::string> wanted;
    for (const py::handle path : paths) wanted.push_back(in_store(path_string(path)).value_or(""));
    std::vector<std::optional<Entry>> entries;
    without_gil([&] { entries = version_->reader().find_all(wanted); });
    py::list contents;
    std::vector<Part> parts;
    for (std::optional<Entry>& entry : entries) {
      if (!entry || !entry->is_file()) raise_key_error(paths[parts.size()]);
      const uint64_t size = entry->size;
      char* into = nullptr;
      contents.append(new_bytes(size, into));
      parts.push_back({.entry = std::move(*entry), .length = size, .bytes = {into, size}});
    }
    without_gil([&] { read_whole_files(version_->reader(), parts); });
    return contents;
  }

  std::shared_ptr<PinnedVersion> version_;
  FileRows all_;
};

StoreAddress address_of(py::handle bundle, py::handle data, py::handle cache,
                        std::optional<uint64_t> cache_size) {
  StoreAddress address{
      .bundle = location_string(bundle), .data = location_string(data), .cache = {location_string(cache)}};
  if (cache_size) address.cache.size = *cache_size;
  return address;
}

std::unique_ptr<Tree> open_tree(py::handle bundle, const std::string& at, py::handle data, py::handle cache,
                                std::optional<uint64_t> cache_size) {
  const StoreAddress address = address_of(bundle, data, cache, cache_size);
  std::shared_ptr<PinnedVersion> version;
  without_gil([&] { version = std::make_shared<PinnedVersion>(address, at); });
  return std::make_unique<Tree>(std::move(version));
}

py::bytes pickled(const Tree& tree) {
  const StoreAddress& address = tree.version()->address();
  return encode(address.bundle, address.data, address.cache.directory, address.cache.size,
                tree.version()->mark(), tree.version()->purge());
}

std::unique_ptr<Tree> unpickled(const py::bytes& state) {
  StoreAddress address;
  HistoryMark mark;
  TxnId purge;
  Decoder{std::string_view{state}}(address.bundle, address.data, address.cache.directory, address.cache.size,
                                   mark, purge);
  return std::make_unique<Tree>(std::make_shared<PinnedVersion>(std::move(address), mark, purge));
}

std::unique_ptr<FileRows> select_rows(const Tree& tree, py::handle top, const py::tuple& globs,
                                      const std::optional<std::string>& key) {
  const std::string given = path_string(top);
  TableSpec spec{key ? TableSpec::Kind::samples : TableSpec::Kind::files,
                 given.empty() ? "" : EntryPath::parse(given).str(),
                 {},
                 key.value_or("")};
  for (const py::handle glob : globs) spec.globs.push_back(path_string(glob));
  auto rows = std::make_unique<FileRows>(tree.version(), std::move(spec));
  // Built here, the table is shared with the workers that are forked later.
  rows->table();
  return rows;
}

/// FileRows::read_file as a plain function, since pybind11's dispatch would be a tenth of a small read.
py::object file_reader(const py::object& rows) {
  static PyMethodDef definition{
      "read_file",
      [](PyObject* bound, PyObject* index) -> PyObject* {
        try {
          return static_cast<FileRows*>(PyCapsule_GetPointer(PyTuple_GET_ITEM(bound, 0), nullptr))
              ->read_file(index)
              .release()
              .ptr();
        } catch (const std::exception&) {
          raise_current_exception();
          return nullptr;
        }
      },
      METH_O, nullptr};
  const py::tuple bound = py::make_tuple(py::capsule{rows.cast<FileRows*>()}, rows);
  return py::reinterpret_steal<py::object>(PyCFunction_New(&definition, bound.ptr()));
}

Sampling sampling_of(uint64_t seed, uint64_t shard, uint64_t shards, bool drop_last, uint64_t block) {
  return {seed, shard, shards, drop_last, block};
}

}  // namespace

void define_reading(py::module_& module) {
  local_class<Entry>(module, "Entry").def("status", status_tuple);
  local_class<Sampling>(module, "Sampling")
      .def(py::init(&sampling_of))
      .def("shard_size", &Sampling::shard_size);
  local_class<FileRows>(module, "Rows")
      .def(py::init(&select_rows))
      .def("__len__", [](FileRows& rows) { return rows.table().sample_count(); })
      .def("path", &FileRows::path)

      .def("file_reader", file_reader)
      .def("read_files", &FileRows::read_files)
      .def("read_samples", &FileRows::read_samples)
      .def("order", [](FileRows& rows, const Sampling& sampling) {
        const size_t count = sampling.shard_size(rows.table().sample_count());
        char* into = nullptr;
        py::object order = new_bytes(count * sizeof(uint32_t), into);
        without_gil([&] { rows.files().order(sampling, {reinterpret_cast<uint32_t*>(into), count}); });
        return order;
      });
  py::class_<Tree>(module, "Tree")
      .def(py::init(&open_tree))
      .def(py::init(&unpickled))
      .def("__reduce__",
           [](const py::object& tree) {
             return py::make_tuple(py::type::of(tree), py::make_tuple(pickled(tree.cast<const Tree&>())));
           })
      .def_property_readonly("txn", [](const Tree& tree) { return tree.version()->mark().txn.value; })
      .def_property_readonly("all", &Tree::all)
      .def("read", &Tree::read)
      .def("read_many", &Tree::read_many)
      .def("has_file", &Tree::has_file)
      .def("entry", &Tree::entry)
      .def("children", &Tree::children)
      .def("read_range", &Tree::read_range);
}

}  // namespace sf
