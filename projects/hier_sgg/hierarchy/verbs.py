"""Common English verbs of action, so that a list of them is known without a text encoder."""

_VERBS = """
adjust admire aim answer apply arrange assemble assist attack bake balance bat bathe beat bend block
blow boil bounce box break bring brush build burn buy call change charge chat check cheer choose
chop clap clean climb close coach collect comb control cook count crack crush cuddle cut dance
deliver descend dig dip direct dive do draw dress dribble drill drop dry dunk embrace empty enjoy
examine feed fetch fight film find fish fix flip float flush fly fold form fry gather get give go
grab greet grill grind groom grow guard guide hammer hand handle handshake help herd hide highfive
hike hop hose hunt inspect install interact iron jog juggle jump keep kiss kneel knit lasso laugh
launch lead leap light listen load lock lose make match measure meet milk mix mop move mow offer
open pack paddle paint park pat pay pedal peel perform pet photograph pick pilot pitch place plant
point poke polish pose pour prepare press protect punch put race raise reach receive release remove
repair retrieve roll row rub run sail saw scale scan scoop scratch scrub search sell separate serve
set sew shake share shave shear shoot shop shovel sign sing sip skate skateboard ski sleep slice
slide smell smile smoke sniff snowboard speak spill spin splash spray spread squeeze stab stack
steer step stick stir stop stretch strike stroke surf sweep swim tackle tag take talk tap taste
teach tear text tie toast toss train trim turn type unload visit wade wait walk wash water wave
weigh weld wield wipe work wrap wrestle write zip
"""

VERBS = _VERBS.split()
