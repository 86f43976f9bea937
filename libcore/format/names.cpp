#include "format/names.hpp"

#include "base/entry_path.hpp"
#include "base/text.hpp"

namespace sf {
namespace {

constexpr size_t txn_digits = 12;

uint64_t leading_number(std::string_view text) {
  uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace

std::string aggregate_name(AggregateId id) {
  return concat(aggregates_folder, '/', id.value / (fan_out * fan_out), '/', id.value / fan_out, '/', id,
                ".sfa");
}

std::string segment_name(TxnId txn) {
  return concat(segments_folder, '/', zero_padded(txn.value, txn_digits), ".sfl");
}

std::string CheckpointName::str() const {
  return concat(checkpoints_folder, '/', zero_padded(first.value, txn_digits), '-',
                zero_padded(last.value, txn_digits), ".sfl");
}

std::optional<AggregateId> parse_aggregate_name(std::string_view name) {
  const AggregateId id{leading_number(name_of(name))};
  return id && aggregate_name(id) == join_path(aggregates_folder, name) ? std::optional{id} : std::nullopt;
}

std::optional<TxnId> parse_segment_name(std::string_view name) {
  const TxnId txn{leading_number(name)};
  return txn && segment_name(txn) == join_path(segments_folder, name) ? std::optional{txn} : std::nullopt;
}

std::optional<CheckpointName> parse_checkpoint_name(std::string_view name) {
  const CheckpointName parsed{{leading_number(name)}, {leading_number(name.substr(name.find('-') + 1))}};
  const bool valid =
      parsed.last && parsed.first <= parsed.last && parsed.str() == join_path(checkpoints_folder, name);
  return valid ? std::optional{parsed} : std::nullopt;
}

}  // namespace sf
