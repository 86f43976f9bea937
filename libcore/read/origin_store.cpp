#include "read/origin_store.hpp"

#include "content/stored_content.hpp"
#include "io/file.hpp"

namespace sf {
namespace {

/// All that decides which content an imported file stands for.
std::string content_key_of(const Entry& file) {
  return encode(file.layout(), file.size, file.mtime);
}

}  // namespace

OriginStore::OriginStore(const std::string& location, const CacheOptions& cache)
    : store_{{.bundle = location, .cache = cache}}, reader_{store_} {}

void OriginStore::read(const Layout& layout, const Part& part, char* into) {
  if (short_store_id(store_.id()) != layout.store)
    throw DamageError{"comes from another store than ", store_.storage().location()};
  if (!layout.chunk && !layout.extents) {
    // A hole is the same in every history.
    std::fill_n(into, part.length, '\0');
    return;
  }
  if (const auto known = known_copy(layout, part.entry); known && !try_read(*known, part, into)) return;
  std::exception_ptr error;
  for (const Entry& copy : copies_of(layout, part.entry)) {
    error = try_read(copy, part, into);
    if (error) continue;
    checked_.insert(content_key_of(part.entry), copy, 1);
    return;
  }
  if (error) std::rethrow_exception(error);
  throw changed_at_origin(store_.storage().location());
}

// Spares a small file a query, and a large one a check of all its extents for each of its parts.
std::optional<Entry> OriginStore::known_copy(const Layout& layout, const Entry& file) {
  const ChunkReader::SliceHandle slice = layout.chunk ? reader_.chunks().slice_of(layout.chunk) : nullptr;
  if (slice && slice->holds(layout.chunk) && slice->place(layout.chunk).checksum == layout.checksum)
    return Entry{.size = file.size, .chunk = layout.chunk};
  const auto checked = checked_.find(content_key_of(file));
  return checked ? std::optional{*checked} : std::nullopt;
}

std::vector<Entry> OriginStore::copies_of(const Layout& layout, const Entry& file) {
  std::vector<Entry> copies;
  const auto find = [&](Bundle& bundle) {
    copies = find_copies(reader_.chunks(), bundle, layout, file.size, file.mtime);
  };
  store_.read(find);
  // The stream may have come from a bundle that is ahead of this one.
  if (copies.empty()) reader_.chunks().look_again(find);
  return copies;
}

std::exception_ptr OriginStore::try_read(const Entry& copy, const Part& wanted, char* into) {
  Part part{.entry = copy, .offset = wanted.offset, .length = wanted.length};
  Buffer buffer;
  reader_.read_many({&part, 1}, buffer);
  if (!part.error) part.bytes.copy(into, part.length);
  return part.error;
}

}  // namespace sf
