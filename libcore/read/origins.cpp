#include "read/origins.hpp"

#include "bundle/catalog.hpp"
#include "io/directory.hpp"
#include "io/metadata.hpp"
#include "io/volume.hpp"
#include "read/origin_store.hpp"

namespace sf {

namespace {

void read_plain_file(const File& root, const Layout& layout, const Part& part, char* into) {
  ConfinedTree tree{root};
  const File& directory = tree.directory(parent_of(layout.path));
  const std::string name{name_of(layout.path)};
  const auto check = [&](const struct stat& status) {
    const SourceState now = SourceState::of(status);
    if (!S_ISREG(status.st_mode) || now.size != part.entry.size || now.mtime != layout.mtime)
      throw changed_at_origin(root.name());
    if (layout.stamp == 0 || now.stamp() == layout.stamp) return;
    if (VolumeTraits::of(directory).has_own_metadata) throw changed_at_origin(root.name());
    throw DamageError{changed_at_origin(root.name()).what(),
                      ", or that file system does not keep inode numbers; scan it again, or pack it"};
  };
  check(status_at(directory, name));
  const File file = directory.open_at(name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (file.read_at(part.offset, into, part.length) != part.length) throw changed_at_origin(root.name());
  check(file.status());
}

}  // namespace

struct Origins::Opened {
  std::string location;
  File directory;
  std::shared_ptr<Storage> bucket;
  std::optional<OriginStore> store;
};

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
    opened->store.emplace(location, store_.address().cache);
  }
  return *(known = std::move(opened));
}

void Origins::read(Part& part, char* into) {
  try {
    const Layout layout = Layout::decode(part.entry.layout());
    Opened& origin = open(part.entry.attributes.origin, layout.kind);
    if (origin.store) return origin.store->read(layout, part, into);
    if (!is_normal_path(layout.path)) Decoder::malformed();
    if (origin.directory) return read_plain_file(origin.directory, layout, part, into);
    if (layout.etag.empty()) throw DamageError{"has no ETag, so it cannot be told from a newer object"};
    if (!origin.bucket->read_if_unchanged(layout.path, layout.etag, part.offset, into, part.length))
      throw changed_at_origin(origin.location);
  } catch (const DamageError&) {
    part.error = std::current_exception();
  } catch (const Error& error) {
    part.error = std::make_exception_ptr(MissingError{"cannot be read at its origin: ", error.what()});
  }
}

}  // namespace sf
