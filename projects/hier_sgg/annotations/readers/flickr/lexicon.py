"""The English that the caption rules know, chosen from the captions' most frequent words."""


def _words(text: str) -> frozenset[str]:
    """Entries are separated by spaces, and an underscore stands for a space within one."""
    return frozenset(word.replace("_", " ") for word in text.split())


def _table(text: str) -> dict[str, str]:
    return dict(entry.split(">") for entry in _words(text))


# Nouns

COMPOUNDS = _words("""
    air_balloon american_flag balance_beam ball_cap baseball_bat baseball_cap baseball_field
    baseball_glove baseball_hat baseball_player basketball_court basketball_hoop basketball_player
    bathing_suit beach_ball beer_bottle birthday_cake boogie_board bowling_alley bowling_ball
    bowling_pin boxing_glove boxing_ring bus_stop cell_phone cherry_picker christmas_tree coffee_cup
    coffee_table computer_screen construction_site construction_worker cotton_candy cowboy_hat
    cream_cone cutting_board dirt_bike diving_board drum_kit drum_set face_paint ferris_wheel
    finish_line fire_engine fire_hydrant fire_truck fishing_net fishing_pole fishing_rod flip_flop
    football_field football_player frying_pan garbage_can german_shepherd golf_ball golf_club
    hard_hat high_chair high_heel hockey_player hockey_stick home_plate hot_dog hot_tub hula_hoop
    ice_cream ice_rink ice_skate jet_ski jump_rope jungle_gym knee_pad lab_coat lamp_post lawn_chair
    lawn_mower life_jacket life_vest light_pole living_room martial_artist mobile_phone monkey_bar
    mountain_bike music_stand name_tag palm_tree parking_lot parking_meter pay_phone phone_booth
    picnic_table police_car police_officer pool_table punching_bag race_car railroad_track
    roller_coaster roller_skate safety_vest sand_castle sand_dune school_bus security_guard
    sewing_machine sheet_music shopping_bag shopping_cart skate_park ski_lift ski_pole slot_machine
    soccer_ball soccer_field soccer_player steering_wheel stop_sign street_light street_sign
    stuffed_animal swim_cap swim_trunks swimming_pool swimming_trunks tank_top teddy_bear
    tennis_ball tennis_court tennis_player tennis_racket tennis_racquet tire_swing top_hat
    traffic_cone traffic_light train_station train_track trash_bag trash_can tree_stump tree_trunk
    vending_machine video_camera video_game volleyball_player walking_stick washing_machine
    water_bottle water_gun water_slide wedding_cake wedding_dress wet_suit wine_glass
""")
SPELLINGS = _table("""
    air_balloon>hot-air_balloon ball_cap>baseball_cap bandanna>bandana baseball_hat>baseball_cap
    blond-hair>hair cellphone>cell_phone clothes>clothing cream_cone>ice_cream_cone
    firetruck>fire_truck flip_flop>flip-flop hardhat>hard_hat hotdog>hot_dog individual>person
    mobile_phone>cell_phone monkey_bar>monkey_bars moustache>mustache racquet>racket red-hair>hair
    sandcastle>sand_castle somebody>person someone>person swimming_trunks>swim_trunks tee>t-shirt
    tennis_racquet>tennis_racket tshirt>t-shirt wet_suit>wetsuit
""")
IRREGULAR_PLURALS = _table("""
    beanies>beanie bikinis>bikini buses>bus calves>calf children>child collies>collie cookies>cookie
    feet>foot geese>goose goalies>goalie hoodies>hoodie knives>knife leaves>leaf loaves>loaf
    menus>menu movies>movie mustaches>mustache neckties>necktie oxen>ox people>person peoples>person
    potatoes>potato saris>sari scarves>scarf shelves>shelf skis>ski taxis>taxi teeth>tooth
    tomatoes>tomato tutus>tutu wolves>wolf
""")
UNCHANGED = _words("""
    bagpipes binoculars bleachers canvas christmas clothes dreadlocks earphones eyeglasses gas
    glasses goggles headphones jeans khakis leggings lens overalls pajamas pants scissors scrubs
    series shorts slacks stairs sunglasses suspenders sweatpants tights tongs trousers trunks woods
""")
PARTITIVES = _words("""
    all array assortment back base body both bottom bunch center class close-up closeup cluster
    collection corner couple crew crowd dozen each edge end family field five flight flock four
    front gathering group handful herd hundred inside kind line lot many member middle most number
    one outside pack pair part patch piece pile rest row section series set several sheet shot side
    slice some sort stack stretch team three top trio two type variety view
""")
GROUPS = _words("""
    audience band choir class couple crew crowd family gathering group orchestra pair parade team
""")
NOT_NOUNS = _words("""
    a all an another beige big black blue both brown color colorful colors dark each eight few first
    five four gold gray green grey he her him his it its khaki large little many maroon navy nine
    old older one ones orange other others pink plaid purple red second seven several she silver six
    small some something tan teal ten that the their them these they third this those three two what
    which white who yellow young
""")
# Captions tie these to the box of whoever takes part, so a relation to one says nothing.
EVENTS = _words("""
    action activity air art attention background break ceremony competition concert conversation
    dance day distance event expression flip foreground fun game gesture handstand hockey hug job
    jump kick kiss left look match midair motion move music nap night party performance photo
    photograph picnic picture play pose presentation race ride right routine rugby scene shot show
    soccer song speech sport stunt tennis time trick turn view walk way work
""")
# The data set calls what is carried "clothing", and some of what is worn "other".
CARRIED = _words("bag handbag leash luggage purse shopping_bag suitcase trash_bag umbrella towel")
WORN = _words("gear headset watch makeup face_paint earring bracelet skate ice_skate roller_skate")
SEATS = _words("bed bench chair couch ladder motorcycle sand sofa stairs step stool swing")

# The words between phrases

VERBS = _words("""
    address adjust admire aim apply approach arrange ascend assemble assist attack balance bathe
    bend bike bite block blow board bounce brush buck build buy carry carve catch chase chat check
    cheer chew chop clean clear climb clutch collect comb come conduct converse cook cover cradle
    crash crawl cross crouch cry cuddle cut dance decorate descend dig direct display dive drag draw
    dribble drill drink drive drop dunk eat embrace emerge enjoy enter entertain escort examine exit
    extend face fall feed fetch fight fill film fish fix flip float fly fold follow gallop gather
    gaze gesture give glide go grab graze greet grill grind grip guard guide hammer hand hang haul
    have head help hide hike hit hold hop hug inspect install instruct interview jog juggle jump
    kayak kick kiss kneel knit land lasso laugh lay lead lean leap leave lick lie lift light line
    listen load look lounge make march mix mop move mow observe open operate overlook paddle paint
    pass pedal peek peel peer perform pet photograph pick place play point pose pour practice prance
    prepare press pull punch push put race raise rake reach read relax repair rest retrieve ride
    roast rock roll rollerblade rope row run sail scale scoop sculpt sell serve sew shake share
    shave shine shoot shop shovel show sing sip sit skate skateboard ski sled sleep slice slide
    smell smile smoke sniff snowboard sort speak speed spin splash spray squat stand stare steer
    step stick stir stop stretch stroll strum surf surround sweep swim swing tackle take talk taste
    teach tend throw tie toss touch tow travel trek trim trot tug turn twirl type unload use vacuum
    view wade wait walk wash watch water wave wear weave weld wield wipe work wrestle write
""")
# Verbs that say nothing about a pair without a preposition: "puts her feet", "stands a street".
INCOMPLETE = _words("""
    coming doing falling gathering giving going lining looking lying making placing pointing putting
    resting running sitting smiling standing sticking swimming taking
""")
# Verbs that go on to say where: "rides a bike down the street".
MOTIONS = _words("driving hiking jumping riding running skating skiing sliding swimming walking")
# Participles, with the prepositions that each takes.
PASSIVES = _words("""
    accompanied_by attached_to buried_in carried_by chased_by covered_by covered_in covered_with
    decorated_with drawn_by filled_with followed_by held_by hugged_by kissed_by led_by lined_with
    loaded_with painted_on parked_by parked_in parked_in_front_of parked_near parked_next_to
    parked_on pulled_by pushed_by ridden_by shaded_by splashed_by sprayed_by sprayed_with
    strapped_to surrounded_by suspended_from tackled_by thrown_by tied_to watched_by wrapped_in
""")
VERB_SPELLINGS = _table("""
    asleep>sleeping clad>wearing crouched>crouching does>doing doing>doing dressed>wearing
    gathered>gathering goes>going has>having lay>lying laying>lying lays>lying perched>sitting
    perches>sitting perching>sitting sat>sitting seated>sitting siting>sitting skis>skiing
    sporting>wearing stood>standing
""")
PLACES = _words("""
    above against among at atop behind below beneath beside between by in in_front_of inside near
    next_to on on_top_of outside under underneath
""")
PATHS = _words("""
    across along alongside around away_from down from into off onto out_of over past through toward
    up
""")
PREPOSITIONS = PLACES | PATHS | _words("after for out to with")
PREPOSITION_SPELLINGS = _table("""
    along_side>alongside amongst>among besides>beside close_to>near down_on>on in_between>between
    in_to>into infront_of>in_front_of inside_of>inside near_to>near nearby>near off_of>off
    on_to>onto outside_of>outside towards>toward up_on>on upon>on
""")
AUXILIARIES = _words("is are was were be being been can seen shown appears appear seems seem")
ADVERBS = _words("""
    all alone also around away back backwards barefoot close closed downhill fast forward full hard
    here high indoors inside just nearby open outdoors outside outstretched right still there
    together upside very
""")
NEGATIONS = _words("not n't no without never")
CLAUSE_STARTS = _words("while whilst as when where but ; . before")

# Predicates whose two boxes must meet, by their first and by their last word.
CONTACT_VERBS = _words("""
    biting carrying chewing climbing clutching cutting drinking driving eating grabbing has holding
    hugging kissing licking petting playing reading riding smoking touching using wearing with
""")
CONTACT_PREPOSITIONS = _words("against atop in inside on")
