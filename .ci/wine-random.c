// Go programs take their random bytes from bcryptprimitives.dll, which Wine lacks before 8.15.
// This is that library, for those versions.
#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return RtlGenRandom(data, (ULONG)size); }
