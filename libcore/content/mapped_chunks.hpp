#pragma once

#include "base/limits.hpp"
#include "content/chunk_reader.hpp"
#include "io/mapping.hpp"

namespace sf {

/// Where a chunk lies, in the form that a table of millions keeps.
struct CompactPlace {
  static constexpr uint32_t nowhere = UINT32_MAX;

  /// An index into the ChunkSources that go with it.
  uint32_t source = nowhere;
  uint32_t offset = 0;
  uint32_t stored = 0;
  uint32_t checksum = 0;
};

/// What many chunks have in common.
struct ChunkSource {
  uint64_t aggregate = 0;
  uint64_t dictionary = 0;
  uint64_t codec = 0;

  auto operator<=>(const ChunkSource&) const = default;
};

/// Turns chunk ids into places.
class PlaceFinder {
 public:
  explicit PlaceFinder(ChunkReader& chunks) : chunks_{chunks} {}

  /// Nowhere if the chunk is gone, has another length, or is in a solid frame. A caller that is within a
  /// scope of a bundle gives that.
  CompactPlace find(ChunkId chunk, uint64_t length, Bundle* bundle = nullptr);
  const std::vector<ChunkSource>& sources() const { return sources_; }

 private:
  ChunkReader& chunks_;
  ChunkReader::SliceHandle slice_;
  /// Of `slice_`, by codec.
  std::array<uint32_t, 2> slice_sources_{};
  std::vector<ChunkSource> sources_;
  std::map<ChunkSource, uint32_t> known_sources_;
};

/// Reads chunks from mapped aggregates, with no system call, no query and no lock. So it is safe from any
/// thread, and in a child of fork(). A place is only a hint: whatever does not verify is left to a
/// ChunkReader.
class MappedChunks {
 public:
  MappedChunks(ChunkReader& chunks, std::span<const ChunkSource> sources);
  MappedChunks(const MappedChunks&) = delete;
  ~MappedChunks();

  /// Returns whether `into` now has the chunk's verified bytes.
  bool read(const CompactPlace& place, char* into, size_t length) const noexcept;
  enum class Threads : uint8_t { own, crew };
  /// The same for many, each of which has `into`, `size` and `is_done`.
  template <class Read, class PlaceOf>
  void read_many(std::span<Read> reads, const PlaceOf& place_of, Threads threads) const {
    const auto read_range = [&](size_t first, size_t end) {
      // In a large store each must wait for the page tables, and in a burst they wait together.
      constexpr size_t burst = 16;
      for (size_t at = first; at < end; ++at) {
        if ((at - first) % burst == 0) {
          for (size_t ahead = at; ahead < std::min(at + burst, end); ++ahead)
            prefetch(place_of(reads[ahead]));
        }
        reads[at].is_done = reads[at].size == 0 || read(place_of(reads[at]), reads[at].into, reads[at].size);
      }
    };
    Mapping::keep_guarded();
    if (reads.size() < 4) return read_range(0, reads.size());
    uint64_t bytes = 0;
    for (const Read& each : reads) bytes += each.size;
    read_batch(reads.size(), bytes, threads, read_range, [&](size_t first, size_t end) {
      for (size_t at = first; at < end; ++at) read_ahead(place_of(reads[at]));
    });
  }
  /// Asks the processor for the first bytes.
  void prefetch(const CompactPlace& place) const noexcept;

 private:
  struct Aggregate {
    std::string path;
    mutable std::atomic<const Mapping*> mapping = nullptr;
    mutable std::atomic<bool> is_missing = false;
    mutable std::atomic<uint64_t> requests = 0;
  };
  struct Source {
    const Aggregate* aggregate = nullptr;
    std::shared_ptr<const Dictionary> dictionary;
    Codec codec = Codec::raw;
  };

  using RangeWork = std::function<void(size_t first, size_t end)>;
  void read_batch(size_t count, uint64_t bytes, Threads threads, const RangeWork& read,
                  const RangeWork& ask_disk) const;
  /// Asks the disk for all the bytes.
  void read_ahead(const CompactPlace& place) const noexcept;
  const Mapping* map(const Aggregate& aggregate) const noexcept;
  std::string_view stored_bytes(const CompactPlace& place) const noexcept;

  std::map<uint64_t, Aggregate> aggregates_;
  std::vector<Source> sources_;
  /// For all of these in the process together, which needs most of its addresses for its memory.
  uint64_t most_mapped_bytes_ = address_limit() / 8;
  static inline std::atomic<uint64_t> mapped_bytes = 0;
  /// At first it must be assumed: a page fault would read far more than one file from the disk.
  mutable std::atomic<bool> is_cold_ = true;
  /// After the last batch that was slow or cold. Others spare the system call.
  mutable std::atomic<long> activity_seen_ = 0;
};

}  // namespace sf
