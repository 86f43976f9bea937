#include "read/reader.hpp"

#include <deque>

#include "read/origins.hpp"

namespace sf {
namespace {

constexpr uint64_t part_size = 2 * MiB;
/// Enough for the places of ten million files.
constexpr size_t slice_memory = 200 * MiB;

// The parts' bytes lie in a buffer that this file fills.
char* writable_bytes(const Part& part) {
  return const_cast<char*>(part.bytes.data());
}

bool has_bytes(const Part& part) {
  return !part.error && !part.hole && part.length > 0;
}

struct MappedRead {
  Part* part;
  CompactPlace place;
  char* into;
  size_t size;
  bool is_done = false;
};

/// Returns the parts that it could not read, in the order of their addresses.
std::vector<Part*> read_mapped(std::span<Part* const> parts, const MappedChunks& mapped) {
  std::vector<MappedRead> reads;
  reads.reserve(parts.size());
  for (Part* part : parts) reads.push_back({part, part->place, writable_bytes(*part), part->bytes.size()});
  // Those of one source share a dictionary, which then stays in the processor's cache.
  std::ranges::sort(reads, {}, [](const MappedRead& read) { return read.place.source; });
  mapped.read_many(std::span{reads}, std::mem_fn(&MappedRead::place), MappedChunks::Threads::own);
  std::vector<Part*> unread;
  for (const MappedRead& read : reads) {
    if (!read.is_done) unread.push_back(read.part);
  }
  std::ranges::sort(unread);
  return unread;
}

/// The chunk reads that fill some parts.
class ReadPlan {
 public:
  void add(Part& part, const Extent& extent) {
    const uint64_t first = std::max(extent.offset, part.offset);
    const uint64_t end = std::min(extent.offset + extent.length, part.offset + part.length);
    if (first >= end) return;
    char* into = writable_bytes(part) + (first - part.offset);
    if (end - first != extent.length) {
      Edge& edge = edges_.emplace_back(Edge{{}, first - extent.offset, end - first, into});
      into = edge.chunk.extend(extent.length);
    }
    reads_.push_back({extent.chunk, extent.length, into, nullptr, &part.entry, extent.offset});
    owners_.push_back(&part);
  }

  void carry_out(ChunkReader& chunks) {
    chunks.read(reads_);
    for (size_t at = 0; at < reads_.size(); ++at) {
      if (reads_[at].error) owners_[at]->error = reads_[at].error;
    }
    for (Edge& edge : edges_) std::copy_n(edge.chunk.data() + edge.skip, edge.length, edge.into);
  }

 private:
  /// A chunk of which only some bytes are wanted.
  struct Edge {
    Buffer chunk;
    size_t skip;
    size_t length;
    char* into;
  };

  std::vector<ChunkRead> reads_;
  std::vector<Part*> owners_;
  std::deque<Edge> edges_;
};

void plan_part(Part& part, ChunkReader& chunks, ReadPlan& plan) {
  if (part.entry.chunk) {
    if (part.entry.size > max_chunk_size) throw DamageError{"the bundle gives it an impossible size"};
    return plan.add(part, {0, static_cast<uint32_t>(part.entry.size), part.entry.chunk});
  }
  const uint64_t end = part.offset + part.length;
  uint64_t filled = part.offset;
  const auto zero_until = [&](uint64_t until) {
    if (until > filled) std::fill_n(writable_bytes(part) + (filled - part.offset), until - filled, '\0');
  };
  for (const Extent& extent : chunks.extents_of(part.entry, part.offset, end)) {
    zero_until(extent.offset);
    plan.add(part, extent);
    filled = std::max(filled, extent.offset + extent.length);
  }
  zero_until(end);
}

}  // namespace

void Part::visit_bytes(const std::function<void(std::string_view)>& take) const {
  if (!hole) return take(bytes);
  const std::string zeros(std::min(length, MiB), '\0');
  for (uint64_t done = 0; done < length; done += zeros.size())
    take(std::string_view{zeros}.substr(0, length - done));
}

struct Reader::Sources {
  explicit Sources(Store& store) : chunks{store, slice_memory}, origins{store} { chunks.allow_copies(); }
  ChunkReader chunks;
  Origins origins;
};

Reader::Reader(const Version& version) : Version{version}, sources_{std::make_shared<Sources>(store())} {}

Reader Reader::at(TxnId txn) const {
  Reader other = *this;
  static_cast<Version&>(other) = {store(), txn};
  return other;
}

ChunkReader& Reader::chunks() const {
  return sources_->chunks;
}

void Reader::read_many(std::span<Part> parts, Buffer& buffer, const MappedChunks* mapped) const {
  uint64_t total = 0;
  for (const Part& part : parts) total += has_bytes(part) ? part.length : 0;
  buffer.resize(total);
  total = 0;
  for (Part& part : parts) {
    if (has_bytes(part)) part.bytes = buffer.view(std::exchange(total, total + part.length), part.length);
  }
  read_in_place(parts, mapped);
}

void Reader::complete_outlines(std::span<Part* const> parts) const {
  if (std::ranges::none_of(parts, &Part::is_outline)) return;
  store().read([&](Bundle& bundle) {
    for (Part* part : parts) {
      if (!part->is_outline) continue;
      std::optional<Entry> entry = find_in(bundle, part->entry.path);
      if (!entry) {
        part->error = std::make_exception_ptr(PathError{"has been purged"});
      } else if (entry->size != part->entry.size) {
        part->error = std::make_exception_ptr(
            DamageError{"the bundle is damaged (this file has changed within one version)"});
      } else {
        part->entry = std::move(*entry);
      }
    }
  });
}

void Reader::read_in_place(std::span<Part> parts, const MappedChunks* mapped) const {
  std::vector<Part*> unread;
  for (Part& part : parts) {
    if (has_bytes(part)) unread.push_back(&part);
  }
  if (mapped != nullptr) unread = read_mapped(unread, *mapped);
  complete_outlines(unread);
  ReadPlan plan;
  for (Part* part : unread) {
    if (part->error) continue;
    try {
      if (part->entry.attributes.origin) {
        sources_->origins.read(*part, writable_bytes(*part));
      } else {
        plan_part(*part, chunks(), plan);
      }
    } catch (const DamageError&) {
      part->error = std::current_exception();
    } catch (const ExpiredError&) {
      part->error = std::current_exception();
    }
  }
  plan.carry_out(chunks());
}

std::string_view Reader::read_range(const Entry& file, uint64_t offset, size_t length, Buffer& buffer) const {
  Part part{.entry = file, .offset = offset, .length = length};
  read_many({&part, 1}, buffer);
  if (part.error) std::rethrow_exception(part.error);
  return part.bytes;
}

bool Reader::have_same_content(const Entry& one, const Entry& other) const {
  if (one.type() != other.type() || one.size != other.size ||
      one.attributes.device != other.attributes.device)
    return false;
  if (!one.is_file()) return one.target() == other.target();
  const bool are_packed = !one.attributes.origin && !other.attributes.origin;
  if (same_content(one, other) ||
      (are_packed && one.extents && other.extents && chunks().extents_of(one) == chunks().extents_of(other)))
    return true;
  Buffer ones;
  Buffer others;
  for (uint64_t offset = 0; offset < one.size; offset += part_size) {
    const size_t length = std::min(part_size, one.size - offset);
    if (read_range(one, offset, length, ones) != read_range(other, offset, length, others)) return false;
  }
  return true;
}

void Reader::locate(const Entry& file,
                    const std::function<void(uint64_t, const ChunkLocation&)>& visit) const {
  for (const Extent& extent :
       file.chunk ? std::vector<Extent>{{0, 0, file.chunk}} : chunks().extents_of(file)) {
    const ChunkReader::SliceHandle slice = chunks().slice_of(extent.chunk);
    if (!slice || !slice->holds(extent.chunk)) throw MissingError{"no aggregate has its data"};
    visit(extent.offset, ChunkLocation::of(*slice, extent.chunk));
  }
}

void Reader::split(const Entry& file, uint64_t offset, uint64_t end,
                   const std::function<void(uint64_t, uint64_t, bool)>& visit, uint64_t smallest_hole) const {
  uint64_t reached = offset;
  const auto emit = [&](uint64_t until, bool hole) {
    if (until > offset) visit(offset, until - offset, hole);
    reached = offset = std::max(offset, until);
  };
  if (file.attributes.origin || file.chunk) {
    while (offset < end) emit(std::min(offset + part_size, end), false);
    return;
  }
  constexpr size_t page_size = 4096;
  for (bool more = true; more && reached < end;) {
    const std::vector<Extent> page = chunks().extents_of(file, reached, end, page_size);
    more = page.size() == page_size;
    for (const Extent& extent : page) {
      if (extent.offset >= reached + smallest_hole) {
        emit(reached, false);
        emit(extent.offset, true);
      }
      reached = std::clamp(extent.offset + extent.length, reached, end);
      if (reached - offset >= part_size) emit(reached, false);
    }
  }
  emit(reached, false);
  emit(end, true);
}

}  // namespace sf
