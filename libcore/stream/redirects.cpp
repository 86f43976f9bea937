#include "stream/redirects.hpp"

#include "tree/version.hpp"

namespace sf {

void Redirects::catch_up() {
  Store& store = chunks_.store();
  const TxnId head = Version{store}.txn();
  if (head <= read_through_) return;
  const bool is_whole = store.log().replay(read_through_, head, [&](const Record& record) {
    const auto* redirect = std::get_if<Redirect>(&record);
    if (redirect == nullptr) return;
    std::vector<ChunkId> targets = targets_of(redirect->from);
    targets.push_back(redirect->to);
    targets_.set(encode(redirect->from), encode(targets));
  });
  if (!is_whole)
    throw Error{store.name(), ": the log was folded during the export; start again from export --merged"};
  read_through_ = head;
}

std::vector<ChunkId> Redirects::targets_of(ChunkId chunk) {
  const std::optional<std::string> known = targets_.find(encode(chunk));
  return known ? Decoder{*known}.next<std::vector<ChunkId>>() : std::vector<ChunkId>{};
}

ChunkId Redirects::replacement_of(ChunkId dropped) {
  catch_up();
  // A chunk can be used again after it was replaced, so the way may fork or come back.
  std::vector<ChunkId> equals{dropped};
  for (size_t at = 0; at < equals.size(); ++at) {
    for (const ChunkId target : targets_of(equals[at])) {
      if (const auto slice = chunks_.slice_of(target); slice && slice->holds(target)) return target;
      if (!std::ranges::contains(equals, target)) equals.push_back(target);
    }
  }
  return {};
}

}  // namespace sf
