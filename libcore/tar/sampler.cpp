#include "tar/sampler.hpp"

#include "base/coding.hpp"
#include "base/entry_path.hpp"
#include "base/hash.hpp"

namespace sf {

// A record is the sample's rank, its name, a NUL, the rest of the path, a NUL and the entry.
void Sampler::add(const Entry& entry) {
  if (entry.is_directory()) return;
  const std::string_view path = entry.path;
  const std::string_view sample = path.substr(0, path.find('.', path.size() - name_of(path).size()));
  record_.clear();
  append_sortable(record_, sampling_.seed ? hash64(sample, *sampling_.seed) : 0);
  ((record_ += sample) += '\0') += path.substr(sample.size());
  record_ += '\0';
  Encoder{record_}(entry.id, entry.attributes, entry.size, entry.mtime, entry.chunk, entry.extents,
                   entry.born, entry.stored_referent());
  sorted_.add(record_);
}

void Sampler::finish(const std::function<void(Entry&)>& visit) {
  // The shard's sample of each round waits until the round is full, since the last round may be dropped.
  SpillBuffer waiting;
  const auto emit = [&](std::string_view record) {
    Entry entry{.path = std::string{take_until(record, '\0')}};
    entry.path += take_until(record, '\0');
    std::string_view referent;
    Decoder{record}(entry.id, entry.attributes, entry.size, entry.mtime, entry.chunk, entry.extents,
                    entry.born, referent);
    entry.set_stored_referent(referent);
    visit(entry);
  };
  std::string current;

  while (auto record = sorted_.next()) {
    record->remove_prefix(sizeof(uint64_t));
    if (samples_ == 0 || !record->starts_with(current)) {
      current = record->substr(0, record->find('\0') + 1);
      if (++samples_ % sampling_.shards == 0 && waiting.size() > 0) {
        for (SpillBuffer::RecordReader held = waiting.records(); const auto each = held.next();) emit(*each);
        waiting = SpillBuffer{};
      }
    }
    if ((samples_ - 1) % sampling_.shards != sampling_.shard) continue;
    if (sampling_.drop_last && samples_ % sampling_.shards != 0) {
      waiting.add_record(*record);
    } else {
      emit(*record);
    }
  }
}

std::string Sampler::why_empty() const {
  if (samples_ > (sampling_.drop_last ? sampling_.shards - 1 : sampling_.shard)) return "";
  return concat("shard ", sampling_.shard, '/', sampling_.shards, " is empty: the selection has ",
                counted(samples_, "sample"),
                sampling_.drop_last && samples_ > 0 ? ", which --drop-last leaves out" : "");
}

}  // namespace sf
