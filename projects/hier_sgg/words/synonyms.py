"""Names that COCO, VOC, VRD, Visual Genome and Open Images give to one thing.

Names that differ only in grammar or spaces, such as "diningtable", need no entry. A more special
name, such as "man" for "person", is no synonym. The table is model-labelled.
"""

_OBJECTS = """
airplane, aeroplane, plane, fixed-wing aircraft
bicycle, bike
motorcycle, motorbike
car, automobile
traffic light, traffic signal, stoplight
fire hydrant, hydrant
person, human, people
child, kid
cow, cattle
backpack, rucksack
handbag, purse
tie, necktie
suitcase, luggage
frisbee, flying disc
ball, sports ball
tennis racket, tennis racquet, racket, racquet
donut, doughnut
couch, sofa
potted plant, houseplant, plant
dining table, kitchen & dining room table, table
tv, television, tvmonitor, television set
monitor, computer monitor, tvmonitor, tv
laptop, laptop computer
mouse, computer mouse
keyboard, computer keyboard
remote, remote control
cell phone, mobile phone, smartphone, phone
telephone, phone
microwave, microwave oven
refrigerator, fridge
hair drier, hair dryer, blow dryer
trash can, garbage can, waste container, trash bin
faucet, tap
counter, countertop
cabinet, cabinetry
street light, street lamp
sidewalk, pavement
tire, tyre
pants, trousers
shorts, short
glasses, eyeglasses
arm, human arm
ear, human ear
eye, human eye
face, human face
foot, human foot
hair, human hair
hand, human hand
head, human head
leg, human leg
mouth, human mouth
nose, human nose
"""

_PREDICATES = """
left of, to the left of, on the left of, on the left side of
right of, to the right of, on the right of, on the right side of
under, underneath, beneath, below
next to, beside, adjacent to
in, inside, within
on top of, atop
lying on, laying on
attached to, attach to
parked on, park on
parked behind, park behind
parked next to, park next
looking at, look
high five, highfive
"""

SYNONYMS = {
    kind: [line.split(", ") for line in table.strip().splitlines()]
    for kind, table in [("objects", _OBJECTS), ("predicates", _PREDICATES)]
}
