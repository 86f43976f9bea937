#include "read/origins.hpp"

#include "bundle/catalog.hpp"
#include "bundle/nodes.hpp"
#include "io/directory.hpp"
#include "io/metadata.hpp"

namespace sf {

struct Origins::Opened {
  std::string location;
  File directory;
  std::shared_ptr<Storage> bucket;
  std::optional<Store> store;
  std::optional<PartReader> parts;
};

namespace {

[[noreturn]] void report_change(std::string_view location) {
  throw DamageError{"has changed at its origin, ", location, ", since it was imported"};
}

void read_plain_file(const File& root, const Layout& layout, const Part& part, char* into) {
  ConfinedTree tree{root};
  const File& directory = tree.directory(parent_of(layout.path));
  const std::string name{name_of(layout.path)};
  const auto check = [&](const struct stat& status) {
    const SourceState now = SourceState::of(status);
    const bool is_another = layout.stamp != 0 && now.stamp() != layout.stamp;
    if (!S_ISREG(status.st_mode) || now.size != part.entry.size || now.mtime != layout.mtime || is_another)
      report_change(root.name());
  };
  check(status_at(directory, name));
  const File file = directory.open_at(name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (file.read_at(part.offset, into, part.length) != part.length) report_change(root.name());
  check(file.status());
}

bool holds_checksum(ChunkReader& chunks, ChunkId chunk, uint32_t checksum) {
  const ChunkReader::SliceHandle slice = chunks.slice_of(chunk);
  return slice && slice->holds(chunk) && slice->place(chunk).checksum == checksum;
}

void read_from_store(PartReader& parts, const Layout& layout, const Part& wanted, char* into) {
  Store& store = parts.store();
  if (short_store_id(store.id()) != layout.store)
    throw DamageError{"comes from another store than ", store.storage().location()};
  Part part{.entry = {.size = wanted.entry.size, .chunk = layout.chunk, .extents = layout.extents},
            .offset = wanted.offset,
            .length = wanted.length};
  if (layout.chunk && !holds_checksum(parts.chunks(), layout.chunk, layout.checksum)) {
    // A dedup may have given the node another copy of the same bytes.
    const auto node =
        store.read([&](Bundle& bundle) { return find_any_name(bundle, layout.node, end_of_time); });
    if (!node || !holds_checksum(parts.chunks(), node->chunk, layout.checksum))
      report_change(store.storage().location());
    part.entry.chunk = node->chunk;
  }
  Buffer buffer;
  parts.read({&part, 1}, buffer);
  if (part.error) std::rethrow_exception(part.error);
  part.bytes.copy(into, part.length);
}

}  // namespace

Origins::Origins(Store& store) : store_{store} {}
Origins::~Origins() = default;

Origins::Opened& Origins::open(OriginId id, Layout::Kind kind) {
  const std::lock_guard lock{mutex_};
  std::unique_ptr<Opened>& known = opened_[{id, kind}];
  if (known) return *known;
  auto opened = std::make_unique<Opened>();
  for (const Origin& origin : store_.read(all_origins)) {
    if (origin.id == id) opened->location = origin.location;
  }
  const std::string& location = opened->location;
  if (location.empty() || kind == Layout::Kind::none)
    throw DamageError{"was imported without an origin or a layout"};
  if (kind == Layout::Kind::file) {
    opened->directory = open_directory(location);
  } else if (kind == Layout::Kind::object) {
    if (!is_url(location)) throw DamageError{"is an object, and its origin ", location, " is not a bucket"};
    opened->bucket = open_storage(location);
  } else {
    if (is_url(location) || S_ISDIR(File::open(location, O_PATH).status().st_mode)) {
      opened->store.emplace(open_storage(location, store_.address().cache));
    } else {
      opened->store.emplace(StoreAddress{.bundle = location, .cache = store_.address().cache});
    }
    opened->parts.emplace(*opened->store);
  }
  return *(known = std::move(opened));
}

void Origins::read(Part& part, char* into) {
  try {
    const Layout layout = Layout::decode(part.entry.target);
    Opened& origin = open(part.entry.attributes.origin, layout.kind);
    if (origin.parts) return read_from_store(*origin.parts, layout, part, into);
    if (!is_normal_path(layout.path)) Decoder::malformed();
    if (origin.directory) return read_plain_file(origin.directory, layout, part, into);
    if (!origin.bucket->read_if_tagged(layout.path, layout.etag, part.offset, into, part.length))
      report_change(origin.location);
  } catch (const DamageError&) {
    part.error = std::current_exception();
  } catch (const Error& error) {
    part.error = std::make_exception_ptr(MissingError{"cannot be read at its origin: ", error.what()});
  }
}

}  // namespace sf
