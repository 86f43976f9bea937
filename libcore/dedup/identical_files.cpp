#include "dedup/identical_files.hpp"

#include "content/comparison.hpp"
#include "io/sorter.hpp"

namespace sf {
namespace {

/// Equal for files whose chunks are equal and lie at the same offsets, and seldom for others.
uint64_t content_key(ChunkReader& chunks, const Entry& file) {
  uint64_t key = file.size;
  for (const Extent& extent :
       file.chunk ? std::vector<Extent>{{0, 0, file.chunk}} : chunks.extents_of(file)) {
    const ChunkReader::SliceHandle slice = chunks.slice_of(extent.chunk);
    if (!slice || !slice->holds(extent.chunk)) throw MissingError{"no aggregate has its data"};
    key = hash64(encode(extent.offset, slice->place(extent.chunk).checksum), key);
  }
  return key;
}

bool are_identical(ChunkReader& chunks, const Entry& one, const Entry& other) {
  return one.size == other.size &&
         (same_content(one, other) ||
          std::ranges::equal(chunks.extents_of(one), chunks.extents_of(other),
                             [&](const Extent& a, const Extent& b) {
                               return a.offset == b.offset && a.length == b.length &&
                                      have_same_bytes(chunks, a.chunk, b.chunk, a.length);
                             }));
}

/// Visits the groups among files that have one key. The first group, which is nearly always the only one,
/// takes no memory.
class Grouping {
 public:
  using Visit = std::function<void(std::string_view, uint64_t, bool)>;
  Grouping(ChunkReader& chunks, const Visit& visit) : chunks_{chunks}, visit_{visit} {}

  void add(Entry file) {
    if (!first_) return void(first_ = std::move(file));
    if (!are_identical(chunks_, *first_, file)) return others_.push_back(std::move(file));
    if (!std::exchange(is_shown_, true)) visit_(first_->path, file.size, true);
    visit_(file.path, file.size, false);
  }

  void end_key() {
    while (first_) {
      first_.reset();
      is_shown_ = false;
      for (Entry& file : std::exchange(others_, {})) add(std::move(file));
    }
  }

 private:
  ChunkReader& chunks_;
  const Visit& visit_;
  std::optional<Entry> first_;
  bool is_shown_ = false;
  std::vector<Entry> others_;
};

}  // namespace

void scan_identical_files(const Version& version, const DedupOptions& options, Observer& observer,
                          const std::function<void(std::string_view, uint64_t, bool)>& visit) {
  version.store().check_pairing();
  ChunkReader chunks{version.store()};
  chunks.allow_copies();
  Sorter sorted{options.memory / 4};
  version.scan({}, Detail::all, [&](const Entry& entry) {
    if (!entry.is_file() || entry.size == 0 || entry.attributes.origin) return;
    try {
      sorted.add(concat(bytes_of(content_key(chunks, entry)), entry.path, '\0',
                        encode(entry.size, entry.chunk, entry.extents, entry.born)));
    } catch (const DamageError& error) {
      observer.damaged(entry.path, error.what());
    }
    observer.advance(1, entry.size);
  });
  Grouping groups{chunks, visit};
  for (uint64_t key = 0; auto record = sorted.next();) {
    if (std::exchange(key, load<uint64_t>(*record)) != load<uint64_t>(*record)) groups.end_key();
    record->remove_prefix(sizeof key);
    Entry file{.path = std::string{take_until(*record, '\0')}, .attributes = {.mode = S_IFREG}};
    Decoder{*record}(file.size, file.chunk, file.extents, file.born);
    groups.add(std::move(file));
  }
  groups.end_key();
}

}  // namespace sf
