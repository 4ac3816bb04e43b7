// The Python face of the core. gutenbpe/_native.pyi documents it.
#include "python/bind.hpp"
#include "source_hash.hpp"

using namespace gutenbpe;

NB_MODULE(_native, module) {
    nb::set_leak_warnings(false);  // a tokenizer that is alive at exit is no fault
    nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
        auto raise = [](const char* type, const BadInput& error) {
            PyErr_SetString(nb::module_::import_("gutenbpe.common.errors").attr(type).ptr(),
                            error.what());
        };
        try {
            std::rethrow_exception(thrown);
        } catch (const InvalidUtf8& error) {
            raise("InvalidTextError", error);
        } catch (const BadInput& error) {
            raise("GutenbpeError", error);
        }
    });
    module.attr("SOURCE_SHA256") = kSourceSha256;
    bind_splitter(module);
    bind_training(module);
    bind_vocabulary(module);
    bind_resizing(module);
    bind_superwords(module);
    bind_encoding(module);
    bind_decoding(module);
    bind_copies(module);
    bind_scores(module);
}
