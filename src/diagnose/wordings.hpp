#pragma once

#include <string_view>

// What programs print, as tables of text. docs/diagnosis.md describes their form.
namespace gpuden::diagnose {

// The names for lists of phrases that the other tables use.
extern const std::string_view kVocabulary;
// Of the GPU, its driver and the masks.
extern const std::string_view kGpuWordings;
// Of libraries, builds and compilers.
extern const std::string_view kSoftwareWordings;
// Of schedulers, limits, disks and networks.
extern const std::string_view kHostWordings;
// Of errors that are no fault of the set-up.
extern const std::string_view kOtherWordings;
// Each API's errors by number, name and meaning.
extern const std::string_view kVendorErrors;

}  // namespace gpuden::diagnose
