// The least that passes for an OpenCL runtime. It needs a second library, which it has no path to.

extern "C" {
int cuInit(unsigned flags);
void* clGetExtensionFunctionAddress(const char* /*name*/) { return reinterpret_cast<void*>(cuInit); }
}
