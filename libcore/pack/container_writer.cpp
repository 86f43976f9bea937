#include "pack/container_writer.hpp"

#include "base/limits.hpp"
#include "bundle/catalog.hpp"
#include "dedup/fingerprint_cache.hpp"
#include "format/hooks.hpp"

namespace sf {
namespace {

DictionaryTrainer::Handle newest_sound_dictionary(Bundle& bundle) {
  try {
    const DictionaryId id = last_purge(bundle).is_erased ? newest_dictionary(bundle) : DictionaryId{};
    return id ? load_dictionary(bundle, id) : nullptr;
  } catch (const DamageError&) {
    return nullptr;
  }
}

}  // namespace

ContainerWriter::ContainerWriter(Writer* writer, WorkerPool& pool, int level, uint64_t aggregate_size,
                                 Closed closed)
    : writer_{writer},
      level_{level},
      // Small containers let an aggregate close near its limit.
      container_limit_{std::min<uint64_t>(container_data_limit, aggregate_size / 4)},
      closed_{std::move(closed)},
      queue_{pool, (2 + pool.cores()) * container_data_limit, [this](Job& job) { compress(job); },
             [this](Job& job) { append(job); }} {
  if (writer == nullptr) return;
  has_digests_ = writer->store().read([](Bundle& bundle) { return bundle.is_in_format_1(); });
  for (const bool large : {false, true}) aggregates_.emplace_back(*writer, aggregate_size, large);
}

ChunkId ContainerWriter::add(std::string_view bytes, uint32_t checksum, bool large) {
  Job& open = open_[static_cast<size_t>(large)];
  if (open.chunks.size() == max_container_chunks || open.plain.size() + bytes.size() > container_limit_)
    close(open, true);
  if (open.chunks.empty()) {
    open.first = first_chunk_of_provisional(containers_++);
    open.large = large;
    if (!spare_.empty()) {
      std::tie(open.plain, open.container.bytes) = std::move(spare_.back());
      spare_.pop_back();
    }
    // From the third container on, reserve the full size, since growing would copy it to fresh pages.
    if (containers_ > 2) open.plain.reserve(affordable_room(container_limit_));
  }
  open.chunks.push_back({.offset = static_cast<uint32_t>(open.plain.size()),
                         .length = static_cast<uint32_t>(bytes.size()),
                         .checksum = checksum});
  open.plain.append(bytes);
  return open.first + (open.chunks.size() - 1);
}

std::optional<std::string_view> ContainerWriter::in_memory(ChunkId chunk) const {
  const auto bytes_in = [&](const char* plain, const std::vector<ChunkPlace>& chunks) {
    const ChunkPlace& place = chunks[provisional_position_of(chunk)];
    return std::string_view{plain + place.offset, place.length};
  };
  for (const Job& open : open_) {
    if (chunk - open.first < open.chunks.size()) return bytes_in(open.plain.view().data(), open.chunks);
  }
  const auto queued = queued_.find(provisional_container_of(chunk));
  return queued == queued_.end() ? std::nullopt
                                 : std::optional{bytes_in(queued->second.plain, queued->second.chunks)};
}

std::shared_ptr<const WrittenContainer> ContainerWriter::find_written(ChunkId chunk) {
  return writer_ == nullptr || in_memory(chunk) ? nullptr : written_.find(chunk);
}

bool ContainerWriter::holds(ChunkId chunk, std::string_view bytes) {
  if (const auto written = find_written(chunk)) return written->holds(chunk, bytes);
  return in_memory(chunk).value_or(bytes) == bytes;
}

void ContainerWriter::close(Job& open, bool full) {
  if (open.chunks.empty()) return;
  Job job = std::exchange(open, {});
  job.fingerprints = fingerprints_of(job.chunks);
  closed_(job.first, job.fingerprints);
  if (writer_ == nullptr) return;
  if (!job.large && level_ > 0) {
    if (!trainer_) {
      const DictionaryTrainer::Handle inherited = writer_->store().read(newest_sound_dictionary);
      if (inherited) inherited_dictionary_ = inherited->id();
      trainer_.emplace(inherited);
    }
    job.dictionary = trainer_->dictionary_for(job.plain.view(), job.chunks, full);
  }
  // The last is compressed here, which spares a short run its threads.
  const bool is_last =
      !full && std::ranges::all_of(open_, [](const Job& other) { return other.chunks.empty(); });
  if (is_last) return queue_.drain_with(std::move(job));
  queued_[provisional_container_of(job.first)] = {job.plain.data(), job.chunks};
  const size_t weight = job.plain.size() + 128 * job.chunks.size();
  queue_.submit(std::move(job), weight);
}

void ContainerWriter::compress(Job& job) const {
  fill_container(job.container, job.plain, job.chunks, {level_, job.dictionary, has_digests_});
}

void ContainerWriter::append(Job& job) {
  // A slice that names a dictionary keeps it in the store.
  if (!job.container.table.has_compressed_chunk()) job.dictionary = nullptr;
  finish_append();
  appending_ = std::move(job);
  // For data that does not compress, writing is half of the work, so this thread goes on meanwhile.
  const bool is_worth_a_thread = appending_.container.bytes.size() >= MiB;
  const auto write = [this, &job = appending_] {
    const DictionaryId dictionary = job.dictionary ? job.dictionary->id() : DictionaryId{};
    return aggregates_[static_cast<size_t>(job.large)].add(job.container, job.first, dictionary);
  };
  appended_ = std::async(is_worth_a_thread ? std::launch::async : std::launch::deferred, write);
  if (!is_worth_a_thread) finish_append();
}

void ContainerWriter::finish_append() {
  if (!appended_.valid()) return;
  const SliceRow row = appended_.get();
  Job& job = appending_;
  written_.add(row, aggregates_[static_cast<size_t>(job.large)].current(), job.dictionary.get());
  queued_.erase(provisional_container_of(job.first));
  bytes_written_ += job.container.bytes.size();
  if (job.dictionary && (data_.dictionaries.empty() || data_.dictionaries.back() != job.dictionary))
    data_.dictionaries.push_back(job.dictionary);
  data_.add_hooks(job.first, job.fingerprints);
  if (job.plain.size() == 0) std::swap(job.plain, job.container.bytes);
  job.plain.resize(0);
  job.container.bytes.resize(0);
  if (spare_.size() < 4) spare_.emplace_back(std::move(job.plain), std::move(job.container.bytes));
}

NewData ContainerWriter::cut() {
  for (Job& open : open_) close(open, false);
  queue_.drain();
  finish_append();
  for (AggregateWriter& writer : aggregates_)
    std::ranges::move(writer.finish(), std::back_inserter(data_.aggregates));
  bytes_written_ = 0;
  data_.inherited_dictionary = inherited_dictionary_;
  return std::exchange(data_, {});
}

}  // namespace sf
