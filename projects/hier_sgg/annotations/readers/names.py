"""The class lists that files refer to by number alone."""

# COCO's 80 classes in order. A dash stands for an id that COCO does not use.
_COCO = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,-,"
    "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,-,"
    "backpack,umbrella,-,-,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,"
    "baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,-,wine glass,cup,fork,"
    "knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,"
    "couch,potted plant,bed,-,dining table,-,-,toilet,-,tv,laptop,mouse,remote,keyboard,"
    "cell phone,microwave,oven,toaster,sink,refrigerator,-,book,clock,vase,scissors,teddy bear,"
    "hair drier,toothbrush"
)
COCO_BY_ID = {number: name for number, name in enumerate(_COCO.split(","), 1) if name != "-"}

_HICO = (
    "adjust assemble block blow board break brush_with buy carry catch chase check clean control "
    "cook cut cut_with direct drag dribble drink_with drive dry eat eat_at exit feed fill flip "
    "flush fly greet grind groom herd hit hold hop_on hose hug hunt inspect install jump kick "
    "kiss lasso launch lick lie_on lift light load lose make milk move no_interaction open "
    "operate pack paint park pay peel pet pick pick_up point pour pull push race read release "
    "repair ride row run sail scratch serve set shear sign sip sit_at sit_on slide smell spin "
    "squeeze stab stand_on stand_under stick stir stop_at straddle swing tag talk_on teach "
    "text_on throw tie toast train turn type_on walk wash watch wave wear wield zip"
)
HICO_VERBS = _HICO.split()
