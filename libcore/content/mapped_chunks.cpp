#include "content/mapped_chunks.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>

#include "base/crew.hpp"
#include "base/prefetch.hpp"
#include "content/chunk_location.hpp"

namespace sf {
namespace {

/// Grows when the process reads from a disk, or has a major page fault, which any file system can cause.
long disk_activity() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return usage.ru_inblock + usage.ru_majflt;
}

void ask_disk_for(std::string_view mapped) {
  static const uintptr_t page_size = ::sysconf(_SC_PAGESIZE);
  // The kernel takes no more at once than the disk's read-ahead, which is seldom below this.
  constexpr size_t most_at_once = 128 * KiB;
  const size_t into_page = reinterpret_cast<uintptr_t>(mapped.data()) % page_size;
  char* const first = const_cast<char*>(mapped.data()) - into_page;
  for (size_t at = 0, size = into_page + mapped.size(); at < size; at += most_at_once)
    ::madvise(first + at, std::min(most_at_once, size - at), MADV_WILLNEED);
}

}  // namespace

CompactPlace PlaceFinder::find(ChunkId chunk, uint64_t length, Bundle* bundle) {
  if (!slice_ || !slice_->spans(chunk)) {
    slice_sources_.fill(CompactPlace::nowhere);
    try {
      slice_ = chunks_.part_of_slice(chunk, bundle);
    } catch (const DamageError&) {
      // The read of the file will say what is wrong.
      slice_ = nullptr;
    }
  }
  if (!slice_ || slice_->is_solid() || !slice_->holds(chunk) || slice_->place(chunk).length != length)
    return {};
  const ChunkLocation location = ChunkLocation::of(*slice_, chunk);
  if (location.offset > UINT32_MAX) return {};
  uint32_t& source = slice_sources_[static_cast<size_t>(location.codec != Codec::raw)];
  if (source == CompactPlace::nowhere) {
    const ChunkSource wanted{location.aggregate.value, location.dictionary.value,
                             static_cast<uint64_t>(location.codec)};
    const auto [known, is_new] = known_sources_.try_emplace(wanted, sources_.size());
    if (is_new) sources_.push_back(wanted);
    source = known->second;
  }
  return {source, static_cast<uint32_t>(location.offset), location.stored, slice_->place(chunk).checksum};
}

MappedChunks::MappedChunks(ChunkReader& chunks, std::span<const ChunkSource> sources) {
  // A process may have some 65,000 mappings.
  constexpr size_t most_aggregates = 8192;
  Store& store = chunks.store();
  if (store.is_remote() || sources.empty()) return;

  store.check_pairing();
  store.read([&](Bundle& bundle) {
    for (const ChunkSource& source : sources) {
      if (aggregates_.size() == most_aggregates) return;
      Aggregate& aggregate = aggregates_[source.aggregate];
      aggregate.path = store.storage().describe(aggregate_name({source.aggregate}));
      try {
        sources_.push_back(
            {&aggregate, chunks.dictionary({source.dictionary}, bundle), static_cast<Codec>(source.codec)});
      } catch (const DamageError&) {
        sources_.emplace_back();
      }
    }
  });
}

MappedChunks::~MappedChunks() {
  for (const auto& [id, aggregate] : aggregates_) {
    const std::unique_ptr<const Mapping> mapping{aggregate.mapping};
    if (mapping) mapped_bytes -= mapping->bytes().size();
  }
}

const Mapping* MappedChunks::map(const Aggregate& aggregate) const noexcept {
  if (aggregate.is_missing) return nullptr;
  try {
    const File file = File::open(aggregate.path, O_RDONLY | O_NONBLOCK);
    const uint64_t size = file.size();
    if (mapped_bytes + size > most_mapped_bytes_) throw IoError{"map", aggregate.path, ENOMEM};
    auto made = std::make_unique<Mapping>(file, size);
    const Mapping* known = nullptr;
    if (!aggregate.mapping.compare_exchange_strong(known, made.get())) return known;
    mapped_bytes += made->bytes().size();
    return made.release();
  } catch (const std::exception&) {
    aggregate.is_missing = true;
    return nullptr;
  }
}

std::string_view MappedChunks::stored_bytes(const CompactPlace& place) const noexcept {
  const Aggregate* aggregate = place.source < sources_.size() ? sources_[place.source].aggregate : nullptr;
  if (aggregate == nullptr) return {};
  const Mapping* mapping = aggregate->mapping.load(std::memory_order_acquire);
  if (mapping == nullptr) mapping = map(*aggregate);
  if (mapping == nullptr || uint64_t{place.offset} + place.stored > mapping->bytes().size()) return {};
  return {mapping->bytes().data() + place.offset, place.stored};
}

bool MappedChunks::read(const CompactPlace& place, char* into, size_t length) const noexcept {
  const std::string_view stored = stored_bytes(place);
  if (stored.empty()) return false;
  const Source& source = sources_[place.source];
  const ChunkPlace chunk{
      .length = static_cast<uint32_t>(length), .checksum = place.checksum, .codec = source.codec};
  try {
    return decode_chunk(chunk, stored, source.dictionary.get(), into);
  } catch (const std::bad_alloc&) {
    return false;
  }
}

void MappedChunks::read_batch(size_t count, uint64_t bytes, Threads threads, const RangeWork& read,
                              const RangeWork& ask_disk) const {
  const auto share = [&](size_t range_size, const RangeWork& work) {
    share_with_crew(count, threads == Threads::crew ? range_size : count, work);
  };
  const auto start = std::chrono::steady_clock::now();
  // If the last batch needed a disk, that gets all of this one at once.
  const bool asks = is_cold_;
  const long activity_before = asks ? disk_activity() : activity_seen_.load();
  if (constexpr size_t requests_per_range = 16; asks) share(requests_per_range, ask_disk);
  constexpr uint64_t bytes_per_range = 32 * KiB;
  constexpr uint64_t bytes_worth_a_file = 700;
  share(std::max<size_t>(bytes_per_range / (bytes / count + bytes_worth_a_file), 1), read);
  // Time alone does not tell: a slow core decodes as long, and a fast disk that was asked ahead makes nobody
  // wait.
  const bool was_slow =
      std::chrono::steady_clock::now() - start > std::chrono::nanoseconds{4000 * count + bytes};
  if (!asks && !was_slow) return;
  const long activity = disk_activity();
  activity_seen_ = activity;
  // A child of fork() counts from zero again.
  is_cold_ = activity != activity_before;
}

void MappedChunks::prefetch(const CompactPlace& place) const noexcept {
  constexpr size_t cache_line = 64;
  constexpr size_t most_bytes = 1024;
  const std::string_view stored = stored_bytes(place);
  for (size_t at = 0; at < std::min(stored.size(), most_bytes); at += cache_line) prefetch_line(&stored[at]);
  if (!stored.empty()) prefetch_line(&stored.back());
}

void MappedChunks::read_ahead(const CompactPlace& place) const noexcept {
  const std::string_view stored = stored_bytes(place);
  if (stored.empty()) return;
  const Aggregate& aggregate = *sources_[place.source].aggregate;
  const std::string_view whole = aggregate.mapping.load(std::memory_order_acquire)->bytes();
  // Once the requests have cost as much as all of it would, it gets all, if memory can keep the others too.
  constexpr size_t bytes_worth_a_request = 48 * KiB;
  static const uint64_t room_to_keep = ::sysconf(_SC_PHYS_PAGES) / 8 * ::sysconf(_SC_PAGESIZE);
  const bool wants_whole = ++aggregate.requests == whole.size() / bytes_worth_a_request &&
                           whole.size() * aggregates_.size() <= room_to_keep;
  ask_disk_for(wants_whole ? whole : stored);
}

}  // namespace sf
