#include "read/part_reader.hpp"

#include <deque>

#include "read/origins.hpp"
#include "store/snapshot.hpp"

namespace sf {
namespace {

constexpr uint64_t part_size = 2 * MiB;
/// Enough for shuffled reads of ten million files.
constexpr size_t slice_memory = 200 * MiB;

// The parts' bytes lie in a buffer that this file fills.
char* writable_bytes(const Part& part) {
  return const_cast<char*>(part.bytes.data());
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
    reads_.push_back({extent.chunk, extent.length, into, nullptr});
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

void plan_extents(Part& part, Bundle& bundle, ReadPlan& plan) {
  const uint64_t end = part.offset + part.length;
  uint64_t filled = part.offset;
  const auto zero_until = [&](uint64_t until) {
    if (until > filled) std::fill_n(writable_bytes(part) + (filled - part.offset), until - filled, '\0');
  };
  for (const Extent& extent : find_extents(bundle, part.entry, part.offset, end)) {
    zero_until(extent.offset);
    plan.add(part, extent);
    filled = std::max(filled, extent.offset + extent.length);
  }
  zero_until(end);
}

}  // namespace

PartReader::PartReader(Store& store)
    : store_{store}, chunks_{store, slice_memory}, origins_{std::make_unique<Origins>(store)} {}
PartReader::~PartReader() = default;

void PartReader::read(std::span<Part> parts, Buffer& buffer) {
  std::vector<Part*> packed;
  uint64_t total = 0;
  for (Part& part : parts) {
    if (part.error || part.hole || part.length == 0) continue;
    packed.push_back(&part);
    total += part.length;
  }
  buffer.resize(total);
  total = 0;
  for (Part* part : packed)
    part->bytes = buffer.view(std::exchange(total, total + part->length), part->length);
  const auto imported =
      std::ranges::stable_partition(packed, [](const Part* part) { return !part->entry.attributes.origin; });
  for (Part* part : imported) origins_->read(*part, writable_bytes(*part));
  packed.erase(imported.begin(), imported.end());
  read_packed(packed, nullptr);
  std::erase_if(packed, [](const Part* part) { return !part->error; });
  if (!packed.empty()) read_again(packed);
}

void PartReader::read_packed(std::span<Part* const> parts, Bundle* newer) {
  ReadPlan plan;
  for (Part* part : parts) {
    try {
      if (part->entry.chunk) {
        if (part->entry.size > max_chunk_size) throw DamageError{"the bundle gives it an impossible size"};
        plan.add(*part, {0, static_cast<uint32_t>(part->entry.size), part->entry.chunk});
      } else if (newer != nullptr) {
        const Bundle::Reading scope{*newer};
        plan_extents(*part, *newer, plan);
      } else {
        store_.read([&](Bundle& bundle) { plan_extents(*part, bundle, plan); });
      }
    } catch (const DamageError&) {
      part->error = std::current_exception();
    }
  }
  plan.carry_out(chunks_);
}

// A dedup may have pointed the file at another copy of its bytes, and a compaction then dropped the old one.
void PartReader::read_again(std::span<Part*> failed) {
  std::optional<Store::Lease> newer;
  try {
    newer.emplace(store_.newest());
  } catch (const DamageError&) {
    return;
  }
  std::vector<Part*> changed;
  {
    const Bundle::Reading scope{**newer};
    for (Part* part : failed) {
      const std::optional<Entry> now =
          part->entry.born ? find_version(**newer, part->entry.path, part->entry.born) : part->entry;
      if (!now) {
        part->error = std::make_exception_ptr(ExpiredError{
            part->entry.path,
            ": this version has expired and its data was freed; sfstream pull updates an old bundle"});
      } else if (now->chunk != part->entry.chunk || now->extents) {
        part->entry.chunk = now->chunk;
        part->error = nullptr;
        changed.push_back(part);
      }
    }
  }
  read_packed(changed, &**newer);
}

void PartReader::split(const Entry& file, uint64_t offset, uint64_t end,
                       const std::function<void(uint64_t, uint64_t, bool)>& visit) {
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
    const std::vector<Extent> page =
        store_.read([&](Bundle& bundle) { return find_extents(bundle, file, reached, end, page_size); });
    more = page.size() == page_size;
    for (const Extent& extent : page) {
      if (extent.offset > reached) {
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
