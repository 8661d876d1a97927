// Package mutants breaks the rules that safety rests on, one at a time, and
// demands that the simulation notice. A break is a replacement of text that only
// the compiler sees, so the product has no switch for it. Run `make mutants`.
package mutants
