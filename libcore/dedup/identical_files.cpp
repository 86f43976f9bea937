#include "dedup/identical_files.hpp"

#include "io/sorter.hpp"

namespace sf {
namespace {

/// Equal for files whose chunks are equal and lie at the same offsets.
Fingerprint content_key(const Version& version, FingerprintCache& cache, const Entry& file) {
  const auto known = [&](ChunkId chunk) {
    if (const auto fingerprint = cache.of_chunk(chunk)) return *fingerprint;
    throw DamageError{"its fingerprints are damaged or missing"};
  };
  if (file.chunk) return known(file.chunk);
  Fingerprint key{};
  for (const Extent& extent : version.read([&](Bundle& bundle) { return find_extents(bundle, file); })) {
    key = fingerprint_of(encode(key, extent.offset, known(extent.chunk)));
  }
  return key;
}

}  // namespace

void scan_identical_files(const Version& version, const DedupOptions& options, Observer& observer,
                          const std::function<void(std::string_view, uint64_t, bool)>& visit) {
  version.store().check_pairing();
  ChunkReader chunks{version.store()};
  chunks.allow_copies();
  FingerprintCache cache{chunks, options.cache_memory()};
  Sorter sorted{options.memory / 4};
  version.scan({}, Detail::all, [&](const Entry& entry) {
    if (!entry.is_file() || entry.size == 0 || entry.attributes.origin) return;
    try {
      sorted.add(concat(bytes_of(content_key(version, cache, entry)), bytes_of(entry.size), entry.path));
    } catch (const DamageError& error) {
      observer.damaged(entry.path, error.what());
    }
    observer.advance(1, entry.size);
  });
  constexpr size_t key_size = sizeof(Fingerprint) + sizeof(uint64_t);
  std::string first;
  bool shown = false;
  while (const auto record = sorted.next()) {
    if (!first.starts_with(record->substr(0, key_size))) {
      first = *record;
      shown = false;
      continue;
    }
    const auto size = load<uint64_t>(record->data() + sizeof(Fingerprint));
    if (!std::exchange(shown, true)) visit(std::string_view{first}.substr(key_size), size, true);
    visit(record->substr(key_size), size, false);
  }
}

}  // namespace sf
