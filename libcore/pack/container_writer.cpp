#include "pack/container_writer.hpp"

#include "bundle/catalog.hpp"
#include "dedup/fingerprint_cache.hpp"
#include "format/hooks.hpp"

namespace sf {
namespace {

DictionaryTrainer::Handle newest_sound_dictionary(Bundle& bundle) {
  try {
    const DictionaryId id = newest_dictionary(bundle);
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
  for (const bool large : {false, true}) aggregates_.emplace_back(*writer, aggregate_size, large);
}

ChunkId ContainerWriter::add(std::string_view bytes, const Fingerprint& fingerprint, uint32_t checksum,
                             bool large) {
  Job& open = open_[static_cast<size_t>(large)];
  if (open.chunks.size() == max_container_chunks || open.plain.size() + bytes.size() > container_limit_)
    close(open, true);
  if (open.chunks.empty()) {
    open.first = first_provisional_chunk + containers_++ * max_container_chunks;
    open.large = large;
    if (!spare_.empty()) {
      std::tie(open.plain, open.container.bytes) = std::move(spare_.back());
      spare_.pop_back();
    }
  }
  open.plain.append(bytes);
  open.chunks.push_back({.length = static_cast<uint32_t>(bytes.size()), .checksum = checksum});
  open.fingerprints.push_back(fingerprint);
  return open.first + (open.chunks.size() - 1);
}

void ContainerWriter::close(Job& open, bool full) {
  if (open.chunks.empty()) return;
  Job job = std::exchange(open, {});
  closed_(job.first, job.fingerprints);
  if (writer_ == nullptr) return;
  if (!job.large && level_ > 0) {
    if (!trainer_) trainer_.emplace(writer_->store().read(newest_sound_dictionary));
    job.dictionary = trainer_->dictionary_for(job.plain.view(), job.chunks, full);
  }
  if (!full) return queue_.drain_with(std::move(job));
  const size_t weight = job.plain.size() + 128 * job.chunks.size();
  queue_.submit(std::move(job), weight);
}

void ContainerWriter::compress(Job& job) const {
  fill_container(job.container, job.plain.view(), job.chunks, job.fingerprints, level_, job.dictionary.get());
}

void ContainerWriter::append(Job& job) {
  aggregates_[static_cast<size_t>(job.large)].add(job.container, job.first,
                                                  job.dictionary ? job.dictionary->id() : DictionaryId{});
  bytes_written_ += job.container.bytes.size();
  if (job.dictionary && (data_.dictionaries.empty() || data_.dictionaries.back() != job.dictionary))
    data_.dictionaries.push_back(job.dictionary);
  HooksAdded& hooks = data_.hooks.emplace_back(HooksAdded{job.first, {}});
  for (const Hook hook : choose_hooks(job.fingerprints, stored_hook_sample)) hooks.keys.push_back(hook.key);
  job.plain.resize(0);
  job.container.bytes.resize(0);
  if (spare_.size() < 4) spare_.emplace_back(std::move(job.plain), std::move(job.container.bytes));
}

NewData ContainerWriter::cut() {
  for (Job& open : open_) close(open, false);
  queue_.drain();
  for (AggregateWriter& writer : aggregates_)
    std::ranges::move(writer.finish(), std::back_inserter(data_.aggregates));
  bytes_written_ = 0;
  return std::exchange(data_, {});
}

}  // namespace sf
