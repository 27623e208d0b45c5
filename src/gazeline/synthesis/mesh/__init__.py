"""The mesh renderer, which draws left eyes on the scanned faces of ICT-FaceKit.

`facekit` reads the scans, `face` finds the lids on them, `person` draws one person's anatomy, and
`renderer` puts a patch together. Only `raster` and `lighting`, and what imports them, need numba.

Unless a name says otherwise, lengths are in the head's frame, from the centre of the ball that the
scans have for an eye: x outward, y down and z back. Shades are shares of the light that is
reflected. The ranges of the random values were chosen on tuning people, as docs/synthetic.md says.
"""
