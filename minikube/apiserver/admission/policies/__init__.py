"""ValidatingAdmissionPolicy. This package is imported when the first policy or binding is written or found."""
