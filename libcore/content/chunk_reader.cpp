#include "content/chunk_reader.hpp"

#include <chrono>

#include "base/ordered_queue.hpp"
#include "bundle/catalog.hpp"
#include "bundle/nodes.hpp"

namespace sf {
namespace {

/// Reading across a gap is cheaper than another request up to about these sizes.
constexpr uint64_t local_gap = 2 * KiB;
constexpr uint64_t remote_gap = 128 * KiB;
constexpr uint64_t local_range = 512 * KiB;
constexpr uint64_t remote_range = 2 * MiB;

SliceCache::Handle load_slice(ChunkId chunk, Bundle& bundle) {
  const std::optional<SliceRow> row = find_slice(bundle, chunk);
  return row && chunk - row->first < row->count ? std::make_shared<const Slice>(*row) : nullptr;
}

/// The same version of the file, with the content that it has in `bundle`.
Entry file_as_in(Bundle& bundle, const Entry& file) {
  std::optional<Entry> now = file.born ? find_version(bundle, file.path, file.born) : file;
  if (!now)
    throw ExpiredError{
        file.path, ": this version has expired and its data was freed; sfstream pull updates an old bundle"};
  return std::move(*now);
}

/// Returns false if the read cannot be tried again.
bool renumber(ChunkRead& read, Bundle& bundle) {
  if (read.file == nullptr) return true;
  try {
    const std::vector<Extent> now =
        find_extents(bundle, file_as_in(bundle, *read.file), read.offset, read.offset + 1);
    if (now.size() == 1 && now[0].offset == read.offset) read.chunk = now[0].chunk;
    return true;
  } catch (const ExpiredError&) {
    read.error = std::current_exception();
    return false;
  }
}

}  // namespace

ChunkReader::SliceHandle ChunkReader::slice_of(ChunkId chunk, Bundle& bundle) {
  if (SliceHandle known = slices_.find(chunk)) return known;
  SliceHandle slice = load_slice(chunk, bundle);
  if (slice) slices_.add(slice);
  return slice;
}

ChunkReader::SliceHandle ChunkReader::slice_of(ChunkId chunk) {
  SliceHandle slice = slices_.find(chunk);
  return slice ? slice : store_.read([&](Bundle& bundle) { return slice_of(chunk, bundle); });
}

ChunkReader::SliceHandle ChunkReader::glance_at_slice(ChunkId chunk) {
  SliceHandle slice = slices_.find(chunk);
  return slice ? slice : store_.read([&](Bundle& bundle) { return load_slice(chunk, bundle); });
}

ChunkReader::SliceHandle ChunkReader::part_of_slice(ChunkId chunk, Bundle* bundle) {
  if (SliceHandle known = slices_.find_part(chunk)) return known;
  const auto load = [&](Bundle& from) { return load_for_parts(chunk, from); };
  return bundle != nullptr ? load(*bundle) : store_.read(load);
}

ChunkReader::SliceHandle ChunkReader::load_for_parts(ChunkId chunk, Bundle& bundle) {
  SliceHandle slice = load_slice(chunk, bundle);
  if (slice) slices_.add_for_parts(slice);
  return slice;
}

std::shared_ptr<const Dictionary> ChunkReader::dictionary(DictionaryId id, Bundle& bundle) {
  if (!id) return nullptr;
  const auto known = dictionaries_.find(id.value);
  return known ? *known : *dictionaries_.insert(id.value, load_dictionary(bundle, id), 1);
}

std::vector<ChunkReader::Located> ChunkReader::locate(std::span<ChunkRead* const> reads, Bundle* newer,
                                                      Held& held) {
  std::vector<Located> located;
  located.reserve(reads.size());
  std::optional<Store::Lease> bundle;
  std::optional<Bundle::Reading> scope;
  const auto open_bundle = [&]() -> Bundle& {
    if (newer == nullptr && !bundle) bundle.emplace(store_.borrow());
    Bundle& chosen = newer != nullptr ? *newer : **bundle;
    if (!scope) scope.emplace(chosen);
    return chosen;
  };
  const Slice* slice = nullptr;
  const Dictionary* dictionary = nullptr;
  for (ChunkRead* read : reads) {
    try {
      if (slice == nullptr || !slice->spans(read->chunk)) {
        SliceHandle found = newer == nullptr ? slices_.find_part(read->chunk) : nullptr;
        if (!found) found = load_for_parts(read->chunk, open_bundle());
        slice = found.get();
        held.push_back(std::move(found));
      }
      if (slice == nullptr || !slice->holds(read->chunk))
        throw MissingError{"chunk ", read->chunk, " is no longer in the store"};
      if (slice->place(read->chunk).length != read->length)
        throw DamageError{"chunk ", read->chunk, " has another length than its file says"};
      const bool needs_dictionary = slice->dictionary && slice->place(read->chunk).codec != Codec::raw;
      if (needs_dictionary && (dictionary == nullptr || dictionary->id() != slice->dictionary)) {
        const auto known = dictionaries_.find(slice->dictionary.value);
        auto found = known ? *known : this->dictionary(slice->dictionary, open_bundle());
        dictionary = found.get();
        held.push_back(std::move(found));
      }
      read->error = nullptr;
      located.push_back({read, slice, slice->offset_of(slice->place(read->chunk)),
                         needs_dictionary ? dictionary : nullptr});
    } catch (const DamageError&) {
      read->error = std::current_exception();
    }
  }
  return located;
}

void ChunkReader::read(std::span<ChunkRead> reads) {
  if (reads.empty()) return;
  // A remote read must be one request. There the checksum tells another store's data from this one's.
  if (!store_.is_remote()) store_.check_pairing();
  std::vector<ChunkRead*> pending;
  pending.reserve(reads.size());
  for (ChunkRead& read : reads) pending.push_back(&read);
  std::ranges::sort(pending, {}, &ChunkRead::chunk);
  Held held;
  fetch(locate(pending, nullptr, held));
  for (TxnId seen = end_of_time;;) {
    std::erase_if(pending, [](const ChunkRead* read) { return !read->error; });
    if (pending.empty()) return;
    std::vector<Located> located;
    look_again([&](Bundle& newest) {
      if (std::exchange(seen, newest.state().head) == newest.state().head) return;
      std::erase_if(pending, [&](ChunkRead* read) { return !renumber(*read, newest); });
      located = locate(pending, &newest, held);
    });
    if (located.empty()) return;
    fetch(located);
  }
}

bool ChunkReader::look_again(const std::function<void(Bundle&)>& look) {
  try {
    const Store::Lease newest = store_.newest();
    const Bundle::Reading scope{*newest};
    look(*newest);
    return true;
  } catch (const DamageError&) {
    // A damaged log says nothing new about the content.
    return false;
  }
}

std::vector<Extent> ChunkReader::extents_of(const Entry& file, uint64_t offset, uint64_t end, size_t limit) {
  try {
    return store_.read([&](Bundle& bundle) { return find_extents(bundle, file, offset, end, limit); });
  } catch (const MissingError&) {
    std::vector<Extent> extents;
    if (!look_again([&](Bundle& newest) {
          extents = find_extents(newest, file_as_in(newest, file), offset, end, limit);
        }))
      throw;
    return extents;
  }
}

void ChunkReader::fetch(std::span<const Located> reads) {
  Storage& storage = store_.storage();
  const uint64_t gap = storage.is_remote() ? remote_gap : local_gap;
  const uint64_t longest = storage.is_remote() ? remote_range : local_range;
  using Range = std::span<const Located>;

  const auto continues = [&](const Located& first, const Located& last, const Located& next) {
    if (next.slice->is_solid() || first.slice->is_solid()) return next.slice == first.slice;
    return next.slice->aggregate == first.slice->aggregate && next.offset >= last.offset &&
           next.offset <= last.end() + gap && next.end() <= first.offset + longest;
  };
  std::vector<Range> ranges;
  for (size_t first = 0, at = 1; at <= reads.size(); ++at) {
    if (at < reads.size() && continues(reads[first], reads[at - 1], reads[at])) continue;
    ranges.push_back(reads.subspan(first, at - first));
    first = at;
  }
  if (remote_ && ranges.size() == 1)
    remote_->follow(reads[0].slice->aggregate, {reads[0].offset, reads.back().end() - reads[0].offset});
  if (storage.is_remote() && ranges.size() > 1) {
    OrderedQueue<Range> queue{requests_, 256, [&](Range& range) { fetch_range(range); }, [](Range&) {}};
    for (const Range range : ranges) queue.submit(range, 1);
    return queue.drain();
  }
  // If the first reads had to wait for a disk, it gets all the others at once.
  constexpr size_t probes = 4;
  const auto start = std::chrono::steady_clock::now();
  uint64_t probed_bytes = 0;
  for (size_t at = 0; at < ranges.size(); ++at) {
    if (at == probes &&
        std::chrono::steady_clock::now() - start > std::chrono::microseconds{150 + probed_bytes / 100}) {
      for (const Range range : std::span{ranges}.subspan(at)) {
        storage.prefetch(aggregate_name(range[0].slice->aggregate), range[0].offset,
                         range.back().end() - range[0].offset);
      }
    }
    fetch_range(ranges[at]);
    probed_bytes += ranges[at].back().end() - ranges[at][0].offset;
  }
}

bool ChunkReader::decode(const Located& read, std::string_view stored) {
  thread_local Buffer discarded;
  if (read.read->into == nullptr) discarded.resize(read.place().length);
  return decode_chunk(read.place(), stored, read.dictionary,
                      read.read->into != nullptr ? read.read->into : discarded.data());
}

bool ChunkReader::fetch_with_copies(std::span<const Located> reads) {
  if (!remote_) return false;
  const AggregateId aggregate = reads[0].slice->aggregate;
  const uint64_t start = reads[0].offset;
  std::vector<RemoteAggregates::Span> wanted;
  for (const Located& read : reads) wanted.push_back({read.offset, read.place().stored});
  Buffer stored;
  stored.resize(reads.back().end() - start);
  if (!remote_->read(aggregate, wanted, stored.data())) return false;
  if (std::ranges::all_of(reads, [&](const Located& read) {
        return decode(read, stored.view(read.offset - start, read.place().stored));
      }))
    return true;
  remote_->distrust(aggregate, {start, stored.size()});
  return false;
}

void ChunkReader::fetch_range(std::span<const Located> reads) {
  thread_local Buffer stored;
  Storage& storage = store_.storage();
  const std::string name = aggregate_name(reads[0].slice->aggregate);
  const uint64_t start = reads[0].offset;
  try {
    if (reads[0].slice->is_solid()) return fetch_frame(reads, remote_.has_value());
    if (fetch_with_copies(reads)) return;
    stored.resize(reads.back().end() - start);
    stored.resize(storage.read(name, start, stored.data(), stored.size()));
    for (const Located& read : reads) {
      const bool whole = read.end() - start <= stored.size();
      if (whole && decode(read, stored.view(read.offset - start, read.place().stored))) continue;
      read.read->error = std::make_exception_ptr(DamageError{
          storage.describe(name), whole ? " is damaged" : " is cut short", " at offset ", read.offset});
    }
  } catch (const MissingError&) {
    for (const Located& read : reads) read.read->error = std::current_exception();
  } catch (const DamageError&) {
    // A bad sector must not cost its neighbours.
    if (reads.size() == 1 || reads[0].slice->is_solid()) {
      for (const Located& read : reads) read.read->error = std::current_exception();
    } else {
      for (const Located& read : reads) fetch_range({&read, 1});
    }
  }
}

FrameCache::Fetch ChunkReader::fetcher_of(const Slice& slice, bool may_use_copies) {
  return [this, &slice, may_use_copies](Buffer& stored) {
    const RemoteAggregates::Span span{slice.offset, slice.frame_size};
    if (!may_use_copies || !remote_.value().read(slice.aggregate, {&span, 1}, stored.data()))
      stored.resize(
          store_.storage().read(aggregate_name(slice.aggregate), span.offset, stored.data(), span.length));
  };
}

void ChunkReader::decode_next_frame(const Slice& slice) {
  if (store_.is_remote() || !frames_.should_decode_next(slice)) return;
  try {
    const SliceHandle next = slice_of(slice.first + slice.chunks.size());
    if (next && next->is_solid()) frames_.decode_ahead(*next, fetcher_of(*next, false));
  } catch (const std::exception&) {
    // It is reported to whoever reads that frame.
    return;
  }
}

void ChunkReader::fetch_frame(std::span<const Located> reads, bool may_use_copies) {
  const Slice& slice = *reads[0].slice;
  const std::string name = aggregate_name(slice.aggregate);
  std::vector<ChunkPlace> places;
  places.reserve(reads.size());
  for (const Located& read : reads) places.push_back(read.place());
  std::exception_ptr damage;
  frames_.read(slice, places, fetcher_of(slice, may_use_copies),
               [&](size_t at, std::optional<std::string_view> bytes) {
                 ChunkRead& read = *reads[at].read;
                 if (bytes && read.into != nullptr) bytes->copy(read.into, bytes->size());
                 if (!bytes && !damage)
                   damage = std::make_exception_ptr(DamageError{
                       store_.storage().describe(name), " is damaged in the frame at offset ", slice.offset});
                 read.error = bytes ? nullptr : damage;
               });
  if (!damage) return decode_next_frame(slice);
  frames_.drop(slice);
  if (!may_use_copies) return;
  remote_.value().distrust(slice.aggregate, {slice.offset, slice.frame_size});
  fetch_frame(reads, false);
}

}  // namespace sf
