#include "pack/dictionary_trainer.hpp"

#include <chrono>

namespace sf {
namespace {

constexpr size_t sample_budget = MiB;
constexpr size_t longest_sample = 4 * KiB;
/// A larger one gains next to nothing at the fast levels, and every read has to load it.
constexpr size_t largest_dictionary = 40 * KiB;
constexpr size_t fewest_samples = 64;
/// Training starts again when the run has grown this many times over, and at the latest after this many
/// bytes.
constexpr uint64_t growth = 4;
constexpr uint64_t longest_interval = 64 * MiB;

}  // namespace

void DictionaryTrainer::sample(std::string_view data, std::span<const ChunkPlace> chunks) {
  // The samples are spread over the stretch before the next training.
  const uint64_t stretch =
      std::max<uint64_t>(next_training_ > seen_ ? next_training_ - seen_ : 0, data.size());
  const size_t room = sample_budget - std::min(sample_budget, samples_.bytes.size());
  const size_t share = room * data.size() / std::max<uint64_t>(stretch, 1);
  size_t offered = 0;
  for (const ChunkPlace& chunk : chunks) offered += std::min<size_t>(chunk.length, longest_sample);
  const size_t stride = offered / std::max<size_t>(share, 1) + 1;
  for (size_t at = 0, turn = seen_ % stride; at < chunks.size(); data.remove_prefix(chunks[at++].length)) {
    if (at % stride != turn || looks_random(data.substr(0, chunks[at].length))) continue;
    samples_.sizes.push_back(std::min<size_t>(chunks[at].length, longest_sample));
    samples_.bytes += data.substr(0, samples_.sizes.back());
  }
}

DictionaryTrainer::Handle DictionaryTrainer::better_of(const Handle& current, const Samples& samples,
                                                       uint64_t bytes_to_come) {
  // Every eighth sample is kept back, because a dictionary flatters the data that it was trained on.
  Samples taught;
  std::vector<std::string_view> kept_back;
  std::string_view rest = samples.bytes;
  for (size_t at = 0; at < samples.sizes.size(); rest.remove_prefix(samples.sizes[at++])) {
    if (at % 16 == 7 || at % 16 == 14) {
      kept_back.push_back(rest.substr(0, samples.sizes[at]));
    } else {
      taught.bytes += rest.substr(0, taught.sizes.emplace_back(samples.sizes[at]));
    }
  }
  const Handle trained =
      Dictionary::train(taught.bytes, taught.sizes, std::min(taught.bytes.size() / 10, largest_dictionary));
  if (!trained) return current;
  const auto size_with = [&](const Handle& dictionary) {
    // A copy, since a dictionary serves only the level of its first use.
    const auto trial = dictionary ? std::make_unique<Dictionary>(dictionary->bytes()) : nullptr;
    Buffer out;
    for (const std::string_view chunk : kept_back) compress_chunk(chunk, default_level, trial.get(), out);
    return static_cast<double>(out.size());
  };
  const double before = size_with(current);
  const double gain = before - size_with(trained);
  const double expected = gain * static_cast<double>(bytes_to_come) /
                          static_cast<double>(samples.bytes.size() - taught.bytes.size());
  // It is stored twice: in the log and in the bundle.
  return gain > before / 100 && expected > 2.0 * static_cast<double>(trained->bytes().size()) ? trained
                                                                                              : current;
}

DictionaryTrainer::Handle DictionaryTrainer::dictionary_for(std::string_view data,
                                                            std::span<const ChunkPlace> chunks, bool full) {
  if (training_.valid() && training_.wait_for(std::chrono::seconds{0}) == std::future_status::ready)
    current_ = training_.get();
  sample(data, chunks);
  seen_ += data.size();
  if (seen_ < next_training_ || samples_.sizes.size() < fewest_samples || training_.valid()) return current_;
  const bool is_first = next_training_ == 0;
  next_training_ = seen_ + std::min(std::max((growth - 1) * seen_, 4 * MiB), longest_interval);
  const uint64_t bytes_to_come = full ? next_training_ - seen_ : data.size();
  if (is_first) {
    current_ = better_of(current_, std::exchange(samples_, {}), bytes_to_come);
  } else if (full) {
    training_ =
        std::async(std::launch::async, better_of, current_, std::exchange(samples_, {}), bytes_to_come);
  }
  return current_;
}

}  // namespace sf
