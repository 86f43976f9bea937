#include "sample/entry_sampler.hpp"

namespace sf {
namespace {

// Most keys start their paths, and then a name need not repeat them.
constexpr char after_key = '+';
constexpr char whole_path = '=';

}  // namespace

void EntrySampler::add(const Entry& entry, std::string_view note) {
  if (entry.is_directory()) return;
  const std::string_view key = key_.of(entry.path);
  const bool starts_with_key = entry.path.starts_with(key);
  (name_ = starts_with_key ? after_key : whole_path).append(entry.path, starts_with_key ? key.size() : 0);
  payload_.clear();
  Encoder{payload_}(entry.id, entry.attributes, entry.mtime, entry.chunk, entry.extents, entry.born,
                    entry.stored_referent(), note);
  sampler_.add({key, name_, entry.size, payload_});
}

void EntrySampler::finish(const std::function<void(Entry&, bool, std::string_view)>& visit) {
  sampler_.finish([&](const Sampler::Member& member, bool starts_sample) {
    Entry entry{.path = concat(member.name.front() == after_key ? member.key : "", member.name.substr(1)),
                .size = member.size};
    std::string_view referent;
    std::string_view note;
    Decoder{member.payload}(entry.id, entry.attributes, entry.mtime, entry.chunk, entry.extents, entry.born,
                            referent, note);
    entry.set_stored_referent(referent);
    visit(entry, starts_sample, note);
  });
}

}  // namespace sf
